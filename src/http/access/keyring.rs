//! The valid keys, from the settings and from the database.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use chrono::{DateTime, Utc};

use crate::base::secret::Credential;
use crate::http::Problem;
use crate::settings::{ADMIN_NAME, Role, Settings};
use crate::store::StoredKey;

/// The ingest keys in the settings have no names of their own.
const INGEST_NAME: &str = "ingest";

/// The holder of a key.
pub struct Principal {
    pub name: String,
    pub role: Role,
    /// The catalogues that the key is valid for. Unused for the admin key.
    catalogs: Vec<String>,
    pub key_hash: blake3::Hash,
    /// When and by whom the key was made. `None` for a key in the settings.
    pub creation: Option<(DateTime<Utc>, String)>,
}

impl Principal {
    pub fn belongs_to(&self, catalog: &str) -> bool {
        self.catalogs.iter().any(|allowed| allowed == catalog)
    }

    /// Fails with 403 unless the key grants `role` in `catalog`.
    pub fn require(&self, role: Role, catalog: &str) -> Result<(), Problem> {
        let detail = match (self.role, role) {
            (Role::Admin, _) => return Ok(()),
            _ if !self.belongs_to(catalog) => "this key is for another catalog".into(),
            _ if self.role.includes(role) => return Ok(()),
            (Role::Ingest, _) => "an ingest key can only add events to its own catalog".into(),
            (_, Role::Admin) => "only the admin key may do this".into(),
            _ => format!("this takes the role {}, and the key has the role {}", role.name(), self.role.name()),
        };
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    }
}

pub struct Keyring(HashMap<blake3::Hash, Arc<Principal>>);

impl Keyring {
    pub fn new(admin_key: &Credential, settings: &Settings, stored_keys: Vec<StoredKey>) -> Self {
        let mut principals = HashMap::new();
        let mut add = |key_hash, name: &str, role, catalog: Option<&String>, creation| {
            let new = || Principal { name: name.into(), role, catalogs: Vec::new(), key_hash, creation };
            // One ingest key may serve several catalogues.
            principals.entry(key_hash).or_insert_with(new).catalogs.extend(catalog.cloned());
        };
        add(admin_key.hash(), ADMIN_NAME, Role::Admin, None, None);
        for (catalog, settings) in &settings.catalogs {
            settings.staff_keys.iter().for_each(|(name, key)| add(key.hash(), name, Role::Editor, Some(catalog), None));
            settings.ingest_keys.iter().for_each(|key| add(key.hash(), INGEST_NAME, Role::Ingest, Some(catalog), None));
        }
        for key in stored_keys {
            add(key.hash.into(), &key.name, key.role, Some(&key.catalog), Some((key.created, key.created_by)));
        }
        Self(principals.into_iter().map(|(hash, principal)| (hash, Arc::new(principal))).collect())
    }

    /// The lookup compares hashes, so its duration reveals nothing about a key.
    pub fn find(&self, key_hash: &blake3::Hash) -> Option<Arc<Principal>> {
        self.0.get(key_hash).cloned()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Principal>> {
        self.0.values()
    }
}
