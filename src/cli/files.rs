//! A command's input files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::import::Input;

/// They are opened before the database, while a command run by root still has its privileges.
pub struct InputFiles {
    opened: Vec<(String, Box<dyn Read + Send>)>,
    /// `None` if any input is a pipe.
    total_bytes: Option<u64>,
}

impl InputFiles {
    /// `-` is standard input.
    pub fn open(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let open = |path: &PathBuf| -> anyhow::Result<(String, Box<dyn Read + Send>)> {
            if path == Path::new("-") {
                return Ok(("standard input".into(), Box::new(io::stdin())));
            }
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            Ok((path.display().to_string(), Box::new(file)))
        };
        let size =
            |path: &PathBuf| path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        Ok(Self {
            opened: paths.iter().map(open).collect::<Result<_, _>>()?,
            total_bytes: paths.iter().map(size).sum(),
        })
    }

    /// Each item is a name and its content.
    pub fn from_readers(files: impl Iterator<Item = (String, impl Read + Send + 'static)>) -> Self {
        Self { opened: files.map(|(name, reader)| (name, Box::new(reader) as _)).collect(), total_bytes: None }
    }

    pub fn is_empty(&self) -> bool {
        self.opened.is_empty()
    }

    /// The names are without their directories.
    pub fn list_names(&self) -> Vec<String> {
        self.opened.iter().map(|(name, _)| name.rsplit('/').next().unwrap_or(name).into()).collect()
    }

    /// Calls `read` with each file in order, under one progress bar.
    pub fn read_each<T>(self, mut read: impl FnMut(Input) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
        let template = match self.total_bytes {
            Some(_) => "reading {wide_bar} {bytes}/{total_bytes}, {eta} left",
            None => "reading {bytes} at {bytes_per_sec}",
        };
        let style = ProgressStyle::with_template(template)?;
        let bar =
            ProgressBar::new(self.total_bytes.unwrap_or(0)).with_style(style).with_finish(ProgressFinish::AndClear);
        let mut results = Vec::new();
        for (name, file) in self.opened {
            Input::new(&name, bar.wrap_read(file))?
                .for_each_file(|input| read(input).map(|result| results.push(result)))?;
        }
        Ok(results)
    }
}
