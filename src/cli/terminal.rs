//! Terminal output: escaped text, progress indicators and plain tables.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use crate::import::ImportOption;

/// Prints a line of a command's summary. Write errors are ignored, so a closed pipe does not abort the command.
pub fn print_line(line: impl std::fmt::Display) {
    _ = writeln!(EscapingWriter::new(io::stdout()), "{}", with_flag_names(line));
}

/// Like [`print_line`], on standard error.
pub fn print_warning(line: impl std::fmt::Display) {
    _ = writeln!(EscapingWriter::new(io::stderr()), "{}", with_flag_names(line));
}

fn with_flag_names(message: impl std::fmt::Display) -> String {
    ImportOption::substitute_names(message.to_string(), |option| format_flag(option.name()))
}

pub fn format_flag(option_name: &str) -> String {
    format!("--{}", option_name.replace('_', "-"))
}

/// Standard output for CSV. A file or a pipe gets the exact bytes, and a terminal gets them escaped.
pub fn open_data_output() -> Box<dyn Write> {
    if io::stdout().is_terminal() { Box::new(EscapingWriter::new(io::stdout())) } else { Box::new(io::stdout().lock()) }
}

/// Writes C1 and bidirectional controls as `\u009b`, so that a title cannot inject terminal commands or reorder lines.
/// That escape is also valid in JSON. Stored text never contains C0 controls.
pub struct EscapingWriter<W: Write> {
    output: BufWriter<W>,
    /// An incomplete line, which may end within a character.
    pending: Vec<u8>,
}

impl<W: Write> EscapingWriter<W> {
    pub fn new(output: W) -> Self {
        Self { output: BufWriter::new(output), pending: Vec::new() }
    }
}

impl<W: Write> Write for EscapingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if bytes.ends_with(b"\n") {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        for character in String::from_utf8_lossy_owned(std::mem::take(&mut self.pending)).chars() {
            match character {
                '\u{80}'..='\u{9f}'
                | '\u{61c}'
                | '\u{200e}'
                | '\u{200f}'
                | '\u{202a}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}' => write!(self.output, "\\u{:04x}", u32::from(character))?,
                _ => write!(self.output, "{character}")?,
            }
        }
        self.output.flush()
    }
}

impl<W: Write> Drop for EscapingWriter<W> {
    fn drop(&mut self) {
        _ = self.flush();
    }
}

/// Starts a spinner, which is cleared when dropped.
pub fn start_spinner(message: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message).with_finish(ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

/// Prints `rows` in columns, right-aligned except for the indexes in `left_aligned`.
pub fn print_table(output: &mut impl Write, rows: &[Vec<String>], left_aligned: &[usize]) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in rows {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if left_aligned.contains(&column) { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        writeln!(output, "{}", row.iter().zip(&widths).enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
