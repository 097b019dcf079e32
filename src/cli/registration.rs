//! Registers a long-running process: stores its settings at startup, and reports them periodically, so that the
//! dashboard can show processes that disagree.

use std::time::Duration;

use crate::reports::text::warnings::describe_unused_catalog;
use crate::settings::{CatalogSettings, Settings};
use crate::store::{self, Result, Store};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);

pub struct ProcessRegistration<'a> {
    settings: &'a Settings,
    store: Store,
    /// The name of this process in the log and the dashboard.
    process: String,
    /// The catalogues that it serves, each with the settings that it had at startup.
    catalogs: Vec<(String, CatalogSettings)>,
}

impl<'a> ProcessRegistration<'a> {
    /// A process without declared catalogues serves the stored ones, with their settings.
    pub async fn open(command: &str, settings: &'a Settings, store: &Store) -> Result<Self> {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let process = format!("`{command}` on {}, process {}", host.to_string_lossy(), std::process::id());
        let mut names = store.list_catalog_names().await?;
        if settings.declares_catalogs || names.is_empty() {
            for unused in names.iter().filter(|&name| !settings.catalogs.contains_key(name)) {
                tracing::warn!("{}", describe_unused_catalog(unused));
            }
            names = settings.catalogs.keys().cloned().collect();
        }
        let mut catalogs = Vec::new();
        for name in names {
            let stored = store
                .ensure_catalog(&name, settings.catalogs.get(&name).unwrap_or(&CatalogSettings::default()))
                .await?;
            catalogs.push((name, stored.resolve_settings(settings)));
        }
        let registration = Self { settings, store: store.clone(), process, catalogs };
        registration.store_settings().await?;
        Ok(registration)
    }

    pub fn list_catalog_names(&self) -> Vec<String> {
        self.catalogs.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Stores the settings that this process declares, and leaves the others unchanged.
    pub async fn store_settings(&self) -> Result<()> {
        for (name, catalog_settings) in &self.catalogs {
            let stored = self.store.ensure_catalog(name, catalog_settings).await?;
            if stored.settings.diff(&stored.resolve_settings(self.settings)).is_empty() {
                continue;
            }
            let mut writer = self.store.begin_bulk_write(stored.id).await?;
            let configured = writer.catalog.resolve_settings(self.settings);
            let differences = writer.catalog.settings.diff(&configured);
            writer.set_settings(&configured, &self.process).await?;
            writer.commit().await?;
            for difference in differences {
                tracing::warn!(catalog = %name, "changed the stored setting {difference}");
            }
        }
        Ok(())
    }

    /// Records a heartbeat periodically, and logs new disagreements. Never returns.
    pub async fn run_heartbeat(&self) {
        let catalogs = self.list_catalog_names();
        let mut disagreeing = Vec::new();
        loop {
            // The sync task and the worker already log an unreachable database.
            if let Ok(statuses) = self.store.load_statuses().await {
                _ = store::with_timeout(
                    store::QUERY_TIMEOUT,
                    self.store.record_heartbeat(&self.process, self.settings, &catalogs),
                )
                .await;
                let now: Vec<_> =
                    statuses.into_iter().filter(|status| status.settings_disagree).map(|status| status.name).collect();
                for name in now.iter().filter(|name| !disagreeing.contains(*name)) {
                    tracing::warn!(catalog = %name, "a running process has other settings than the stored ones; /admin says which");
                }
                disagreeing = now;
            }
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        }
    }

    pub async fn deregister(self) {
        // If this fails, the rows expire by themselves.
        _ = store::with_timeout(Duration::from_secs(1), self.store.record_heartbeat(&self.process, self.settings, &[]))
            .await;
    }
}
