//! Keeps this process's catalogue caches and salts in sync with the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::CatalogCache;
use crate::base::day::Day;
use crate::base::metrics::{self, Metrics};
use crate::base::supervise::restart_on_panic;
use crate::ingest::Salts;
use crate::store::{self, CatalogStatus, Error, Result, Store};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A refresh that exceeds this is assumed to have lost its connection.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Replica {
    store: Store,
    caches: BTreeMap<String, Arc<CatalogCache>>,
    salts: watch::Sender<Salts>,
    /// Notified by each failed poll.
    poll_failed: Notify,
    /// Notified when a database rollback is detected.
    rolled_back: Notify,
}

impl Replica {
    /// Returns once the catalogues `names` are in memory.
    pub async fn load(store: &Store, names: impl IntoIterator<Item = &String>) -> Result<Self> {
        let store = store.with_separate_pool(1);
        let (statuses, mut caches) = (store.load_statuses().await?, BTreeMap::new());
        for name in names {
            let status = statuses.iter().find(|status| status.name == *name).ok_or(Error::CatalogDeleted)?;
            caches.insert(name.clone(), Arc::new(CatalogCache::load(store.begin_read(status.id).await?).await?));
        }
        let salts = watch::Sender::new(store.load_salts(Day::today()).await?);
        Ok(Self { store, caches, salts, poll_failed: Notify::new(), rolled_back: Notify::new() })
    }

    pub fn cache(&self, name: &str) -> Arc<CatalogCache> {
        self.caches[name].clone()
    }

    pub fn salts(&self) -> watch::Ref<'_, Salts> {
        self.salts.borrow()
    }

    /// Returns when the next poll fails.
    pub async fn wait_for_poll_failure(&self) {
        self.poll_failed.notified().await;
    }

    /// Returns if a database rollback was detected since the last call, or else when one is.
    pub async fn wait_for_rollback(&self) {
        self.rolled_back.notified().await;
    }

    /// Polls the database forever. While it is unreachable, the caches keep their contents.
    pub async fn run_sync(&self, metrics: &Metrics) {
        let listener = self.store.listen();
        let sync = || async {
            let mut was_up = true;
            loop {
                let polled = self.poll(metrics).await;
                match &polled {
                    Ok(()) if !was_up => tracing::info!("the database is back"),
                    Err(error) if was_up => {
                        tracing::warn!(%error, "lost the database; lists are still served from memory")
                    }
                    _ => {}
                }
                was_up = polled.is_ok();
                if !was_up {
                    self.poll_failed.notify_waiters();
                }
                metrics::set_gauge(&metrics.database_up, was_up);
                listener.wait(POLL_INTERVAL).await;
            }
        };
        restart_on_panic("the cache sync task", sync).await
    }

    async fn poll(&self, metrics: &Metrics) -> Result<()> {
        let statuses = self.store.load_statuses().await?;
        // A catalogue that cannot be read must not keep the others from being refreshed.
        let (mut outcome, mut rolled_back) = (Ok(()), false);
        for (name, cache) in &self.caches {
            let before = cache.sync_state().reload_count;
            outcome = outcome.and(self.refresh(name, cache, statuses.iter().find(|status| status.name == *name)).await);
            let reloads = cache.sync_state().reload_count - before;
            metrics.reloads.with_label_values(&[name]).inc_by(reloads);
            rolled_back |= reloads > 0;
        }
        if rolled_back {
            self.rolled_back.notify_one();
        }
        if rolled_back || self.salts().day != Day::today() {
            self.salts
                .send_replace(store::with_timeout(store::QUERY_TIMEOUT, self.store.load_salts(Day::today())).await?);
        }
        outcome
    }

    async fn refresh(&self, name: &str, cache: &CatalogCache, status: Option<&CatalogStatus>) -> Result<()> {
        match status {
            Some(status) if !cache.is_up_to_date(status) => {
                let reader = store::with_timeout(store::QUERY_TIMEOUT, self.store.begin_read(status.id)).await?;
                store::with_timeout(REFRESH_TIMEOUT, cache.refresh(reader)).await?;
            }
            None if cache.catalog_id().is_ok() => {
                tracing::warn!(catalog = %name, "the database no longer holds this catalogue");
                cache.clear();
            }
            _ => {}
        }
        Ok(())
    }
}
