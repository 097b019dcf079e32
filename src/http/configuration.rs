//! Changes of settings and keys, which the API and the dashboard share.

use std::sync::Arc;

use axum::http::StatusCode;

use super::access::Principal;
use super::{App, Problem, ServedCatalog};
use crate::base::secret::Credential;
use crate::catalog::normalize_text;
use crate::settings::{
    ADMIN_NAME, CatalogSettings, LockedSettings, Role, SettingsLayer, is_fetched_address, is_within,
};
use crate::store::{self, AuditId, RunningProcess};

const MAX_KEY_NAME_CHARS: usize = 64;
const MAX_KEYS_PER_CATALOG: usize = 1_000;

/// A catalogue's stored settings, and the keys among them that cannot be changed here.
pub(super) struct EditableSettings {
    pub settings: CatalogSettings,
    pub locked: LockedSettings,
}

impl EditableSettings {
    /// Returns the settings after `patch`, if they are valid and `role` may make that change.
    pub fn check_patch(&self, patch: &SettingsLayer, role: Role) -> Result<CatalogSettings, Problem> {
        if patch.0.iter().any(|(key, value)| format!("{key:?}{value:?}").contains(r"\0")) {
            return Err(Problem::bad_request("a setting holds a NUL character"));
        }
        let changed = patch.apply_to(&self.settings).map_err(Problem::bad_request)?;
        // A change of the parts of an address that a difference hides counts too.
        for key in self.settings.diff(&changed).into_iter().map(|difference| difference.key) {
            if let Some((_, source)) = self.locked.iter().find(|(locked, _)| is_within(&key, locked)) {
                return Err(Problem::new(StatusCode::CONFLICT, format!("{key} is locked, because {source} sets it")));
            } else if is_fetched_address(&key) && role != Role::Admin {
                let detail =
                    format!("{key} is an address that the server requests, so only the admin key may change it");
                return Err(Problem::new(StatusCode::FORBIDDEN, detail));
            }
        }
        Ok(changed)
    }
}

impl App {
    /// A key is locked if this process or any other that is running sets it.
    fn collect_editable_settings(
        &self,
        catalog: &str,
        settings: CatalogSettings,
        processes: Vec<RunningProcess>,
    ) -> EditableSettings {
        let locked = processes.into_iter().flat_map(|process| process.locked_settings);
        EditableSettings { settings, locked: locked.chain(self.settings.locked_for(catalog).clone()).collect() }
    }

    pub(super) async fn load_editable_settings(&self, catalog: &ServedCatalog) -> Result<EditableSettings, Problem> {
        let read = self.read_catalog(catalog, |reader| {
            Box::pin(async { Ok((reader.catalog.settings.clone(), reader.load_running_processes().await?)) })
        });
        read.await.map(|(settings, processes)| self.collect_editable_settings(&catalog.name, settings, processes))
    }

    /// Stores `patch` and applies it in this process. Returns its audit entry, or `None` if no value has changed.
    pub(super) async fn patch_settings(
        &self,
        catalog: &ServedCatalog,
        principal: &Principal,
        patch: &SettingsLayer,
    ) -> Result<Option<AuditId>, Problem> {
        let write = async {
            let mut writer = self.store.begin_write(catalog.cache.catalog_id()?).await?;
            let processes = writer.load_running_processes().await?;
            let editable = self.collect_editable_settings(&catalog.name, writer.catalog.settings.clone(), processes);
            let settings = match editable.check_patch(patch, principal.role) {
                Ok(settings) => settings,
                Err(problem) => return writer.roll_back().await.map(|()| Err(problem)),
            };
            let entry = writer.patch_settings(patch, &settings, &principal.name).await?;
            writer.commit().await?;
            self.reload_configuration().await.map(|()| Ok(entry))
        };
        self.with_database(write).await?
    }

    /// Lists the keys of `catalog` by name.
    pub(super) fn list_keys(&self, catalog: &str) -> Vec<Arc<Principal>> {
        let mut keys: Vec<_> =
            self.keys.load().iter().filter(|principal| principal.belongs_to(catalog)).cloned().collect();
        keys.sort_by_cached_key(|principal| principal.name.to_lowercase());
        keys
    }

    /// Makes a key, of which only the hash is stored. Returns its normalized name and the key.
    pub(super) async fn create_key(
        &self,
        catalog: &ServedCatalog,
        principal: &Principal,
        name: &str,
        role: Role,
    ) -> Result<(String, Credential), Problem> {
        let is_usable = |name: &String| {
            name.chars().count() <= MAX_KEY_NAME_CHARS && name.chars().any(char::is_alphanumeric) && !name.contains('/')
        };
        let name = normalize_text(name).ok().flatten().filter(is_usable).ok_or_else(|| {
            Problem::bad_request(format!(
                "name must have 1 to {MAX_KEY_NAME_CHARS} characters, with a letter or digit and without a slash"
            ))
        })?;
        if role == Role::Admin {
            return Err(Problem::bad_request("role must be viewer, editor, manager or ingest"));
        }
        let (keys, key) = (self.list_keys(&catalog.name), Credential::generate());
        let name_in_use = || {
            Problem::new(StatusCode::CONFLICT, format!("there is a key called `{name}` already; choose another name"))
        };
        if keys
            .iter()
            .map(|key| key.name.as_str())
            .chain([ADMIN_NAME])
            .any(|used| used.to_lowercase() == name.to_lowercase())
        {
            return Err(name_in_use());
        } else if keys.len() >= MAX_KEYS_PER_CATALOG {
            return Err(store::Error::OverLimit(format!("a catalogue can have {MAX_KEYS_PER_CATALOG} keys")).into());
        }
        let add = self.store.add_key(catalog.cache.catalog_id()?, &name, role, key.hash(), &principal.name);
        self.with_database(add).await?.ok_or_else(name_in_use)?;
        self.reload_configuration().await?;
        Ok((name, key))
    }

    pub(super) async fn revoke_key(
        &self,
        catalog: &ServedCatalog,
        principal: &Principal,
        name: &str,
    ) -> Result<AuditId, Problem> {
        let name = name.replace('\0', "");
        let entry =
            self.with_database(self.store.delete_key(catalog.cache.catalog_id()?, &name, &principal.name)).await?;
        self.reload_configuration().await?;
        entry.ok_or_else(|| match self.list_keys(&catalog.name).iter().any(|key| key.name == name) {
            true => {
                Problem::new(StatusCode::CONFLICT, format!("the key `{name}` is in the settings file; remove it there"))
            }
            false => Problem::new(StatusCode::NOT_FOUND, format!("there is no key called `{name}`")),
        })
    }
}
