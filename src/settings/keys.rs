//! The roles of keys, and validation of the keys in the settings.

use anyhow::ensure;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::base::named::impl_named;
use crate::base::secret::Credential;
use crate::catalog::check_id;

/// The name under which the admin key's rules are listed.
pub const ADMIN_NAME: &str = "admin";
const MIN_KEY_LENGTH: usize = 8;

/// What a key may do. From `Viewer` on, each role includes the one before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Adds events
    Ingest,
    /// Reads the dashboard and the reports
    Viewer,
    /// Also blocks, picks, suppresses, and joins or parts editions
    Editor,
    /// Also uploads, and changes the catalogue's settings and keys
    Manager,
    /// Only the installation's admin key has this role
    Admin,
}

impl_named!(Role);

impl Role {
    pub fn includes(self, other: Self) -> bool {
        match other {
            Self::Ingest => self == other || self >= Self::Manager,
            _ => self >= other,
        }
    }
}

pub fn check_key(name: &str, key: &Credential) -> anyhow::Result<()> {
    let text = key.expose();
    ensure!(
        text.chars().count() >= MIN_KEY_LENGTH && text.trim() == text,
        "{name} must have at least {MIN_KEY_LENGTH} characters, and no space at either end. `openssl rand -hex 16` makes a good key"
    );
    Ok(())
}

impl Settings {
    pub(super) fn check_staff_keys(&self) -> anyhow::Result<()> {
        let other_keys = self.catalogs.values().flat_map(|catalog| &catalog.ingest_keys).chain(&self.admin_key);
        let mut used_keys: Vec<&str> = other_keys.map(Credential::expose).collect();
        for (catalog, settings) in &self.catalogs {
            for (name, key) in &settings.staff_keys {
                let key_path = format!("catalogs.{catalog}.staff_keys.{name}");
                ensure!(
                    name != ADMIN_NAME && check_id(name).is_ok(),
                    "{key_path} needs another name, such as the person's"
                );
                check_key(&key_path, key)?;
                ensure!(
                    !used_keys.contains(&key.expose()),
                    "{key_path} is the same as another key, so its holder could not be told apart"
                );
                used_keys.push(key.expose());
            }
        }
        Ok(())
    }
}
