//! `alsoviewed demo`: a small catalogue site over real public-domain titles and generated usage.

mod books;
mod cover;
mod experiment;
mod site;
mod usage;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use site::add_site;

use crate::base::day::Day;
use crate::settings::{CatalogSettings, Settings};
use crate::store::{PurgeScope, Store};
use crate::worker::Worker;

const CATALOG: &str = "demo";

/// Returns settings with a separate embedded database, regardless of `configured`.
pub fn build_settings(configured: Settings, address: SocketAddr) -> Settings {
    let hosts = [address.to_string(), format!("localhost:{}", address.port())];
    let mut catalog = CatalogSettings {
        origins: hosts.map(|host| format!("http://{host}")).into(),
        url_template: Some("/record?id={id}".into()),
        cover_template: Some("/cover?id={id}".into()),
        trusted_proxies: configured.trusted_proxies,
        ..CatalogSettings::default()
    };
    // So that the visitor's own views soon show on the dashboard.
    catalog.visits.idle = Duration::from_secs(60);
    // Its relative links would not pass the check of a changed setting.
    let locked = catalog.to_layer().0.into_keys().map(|key| (key, "the demo".into())).collect();
    Settings {
        locked: [(CATALOG.into(), locked)].into(),
        data_dir: configured.data_dir.join("demo"),
        admin_key: configured.admin_key,
        catalogs: [(CATALOG.into(), catalog)].into(),
        declares_catalogs: true,
        is_demo: true,
        ..Settings::default()
    }
}

/// Stores the titles, and replaces an earlier run's sessions with generated ones up to today.
pub async fn populate(store: &Store, settings: &Settings) -> anyhow::Result<()> {
    let catalog = store.ensure_catalog(CATALOG, &settings.catalogs[CATALOG]).await?;
    let mut writer = store.begin_bulk_write(catalog.id).await?;
    writer.patch_records(&books::all_books().iter().map(books::Book::to_patch).collect::<Vec<_>>()).await?;
    writer.purge(PurgeScope::ALL).await?;
    writer.add_baskets(usage::generate_sessions(), Day::today()).await?;
    experiment::generate_experiment(&mut writer).await?;
    writer.commit().await?;
    store.request_scoring(catalog.id).await?;
    Worker::new(store.clone(), Arc::default()).recompute(catalog.id).await
}
