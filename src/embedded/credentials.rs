//! The admin key and the secret: given by the operator, or generated beside the embedded database.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use anyhow::bail;

use super::{account, describe_io_error};
use crate::base::secret::Credential;
use crate::settings::{Settings, check_key};

impl Settings {
    pub fn load_secret(&self) -> anyhow::Result<Credential> {
        self.load_credential(&self.secret, "secret")
    }

    /// Like [`Self::load_secret`], but returns `None` instead of generating one.
    pub fn find_secret(&self) -> anyhow::Result<Option<Credential>> {
        let exists = self.secret.is_some() || (self.database_url.is_none() && self.data_dir.join("secret").exists());
        exists.then(|| self.load_secret()).transpose()
    }

    pub fn load_admin_key(&self) -> anyhow::Result<Credential> {
        self.load_credential(&self.admin_key, "admin_key")
            .and_then(|key| check_key("the admin key", &key).map(|()| key))
    }

    fn load_credential(&self, configured: &Option<Credential>, name: &str) -> anyhow::Result<Credential> {
        if let Some(configured) = configured {
            return Ok(configured.clone());
        }
        if self.database_url.is_some() {
            let mut lines = String::new();
            for (configured, variable) in [(&self.admin_key, "ADMIN_KEY"), (&self.secret, "SECRET")] {
                if configured.is_none() {
                    write!(lines, "\nexport ALSOVIEWED_{variable}={}", Credential::generate().expose())?;
                }
            }
            bail!(
                "with DATABASE_URL, every process must be given the same admin key and secret. \
                 If this installation has them, use those. For a new one, these are freshly made:\n{lines}"
            );
        }
        let directory = account::enter_data_directory(&self.data_dir)?;
        let path = directory.join(name);
        let credential = read_or_generate(&directory, &path).map_err(|error| describe_io_error(&path, error))?;
        tracing::info!("the {} is in {}", name.replace('_', " "), path.display());
        Ok(credential)
    }
}

fn read_or_generate(directory: &Path, path: &Path) -> io::Result<Credential> {
    if !path.try_exists()? {
        // Temporary files have mode 0600. If two processes race, the first rename wins.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        writeln!(file, "{}", Credential::generate().expose())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(persist_error) if persist_error.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(persist_error.error);
            }
            _ => std::fs::File::open(directory)?.sync_all()?,
        }
    }
    match std::fs::read_to_string(path)?.trim() {
        "" => Err(io::Error::other("the file is empty")),
        text => Ok(text.to_owned().into()),
    }
}
