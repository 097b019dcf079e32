//! The background tasks of a serving process.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{App, ServedCatalog};
use crate::ingest::IgnoreReason;
use crate::store::{DailyTotal, MessageBatch, SubmitError};

const CONFIGURATION_POLL_INTERVAL: Duration = Duration::from_millis(500);

impl App {
    /// Syncs the caches, settings and keys, and flushes the counts of ignored views. Never returns.
    pub async fn run_background_tasks(&self) {
        let housekeeping = async {
            for second in 1..=u64::MAX {
                tokio::time::sleep(Duration::from_secs(1)).await;
                self.flush_ignored_counts().await;
                self.failure_limiter.remove_expired();
                for catalog in self.list_catalogs().take_while(|_| second % 60 == 0) {
                    catalog.limiter.retain_recent();
                    catalog.limiter.shrink_to_fit();
                    catalog.traffic.remove_expired();
                }
            }
        };
        // Apart from the caches, whose sync can take seconds after a large import. That also logs a lost database.
        let sync_configuration = async {
            loop {
                tokio::time::sleep(CONFIGURATION_POLL_INTERVAL).await;
                _ = self.reload_configuration().await;
            }
        };
        tokio::join!(self.replica.run_sync(&self.metrics), sync_configuration, housekeeping);
    }

    pub async fn flush_ignored_counts(&self) {
        for catalog in self.list_catalogs() {
            let counts = catalog.ignored_counts.each_ref().map(|count| count.swap(0, Ordering::Relaxed));
            let mut batch = MessageBatch::default();
            for (reason, views) in IgnoreReason::ALL.into_iter().zip(counts).filter(|&(_, views)| views > 0) {
                batch.push_total(DailyTotal::Ignored(reason), views);
            }
            let (false, Ok(id)) = (batch.is_empty(), catalog.cache.catalog_id()) else { continue };
            // Counts that may have been committed are not sent again.
            if !matches!(self.commit_queue.submit(id, batch).await, Ok(()) | Err(SubmitError::Unconfirmed(_))) {
                catalog
                    .ignored_counts
                    .iter()
                    .zip(counts)
                    .for_each(|(count, views)| _ = count.fetch_add(views, Ordering::Relaxed));
            }
        }
    }

    /// Returns once no catalogue's lists are withheld for a raised support floor.
    pub async fn wait_until_lists_served(&self) {
        for cache in self.list_catalogs().map(|catalog| catalog.cache.clone()) {
            while let before = cache.sync_state()
                && cache.read().is_withheld()
            {
                cache.wait_until(|sync_state| *sync_state != before).await;
            }
        }
    }

    pub(super) fn count_ignored(&self, catalog: &ServedCatalog, reason: IgnoreReason) {
        catalog.ignored_counts[reason as usize].fetch_add(1, Ordering::Relaxed);
        self.metrics.ignored.with_label_values(&[&catalog.name, reason.name()]).inc();
    }
}
