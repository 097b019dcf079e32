//! The in-memory cache of one catalogue, updated incrementally while it is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::sync::watch;

use super::CatalogState;
use super::trends::TrendCache;
use crate::catalog::search::PrefixBloomFilter;
use crate::catalog::{DocumentIndex, Field, Record};
use crate::settings::CatalogSettings;
use crate::store::{BlockKind, CatalogId, CatalogStatus, CatalogVersion, Error, ReadTransaction, RecomputeRun, Result};

/// The number of records applied per acquisition of the write lock.
const RECORDS_PER_LOCK: usize = 256;

/// The cache's sync cursor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SyncState {
    /// The catalogue, and the latest version from which the cache contains any data.
    source: Option<(CatalogId, CatalogVersion)>,
    /// Whether the cache contains all of that version.
    is_complete: bool,
    pub records_revision: i64,
    pub rules_version: i64,
    erasures: i64,
    run_number: i64,
    run_token: Option<i64>,
    pub completed_request_seq: i64,
    /// The number of full reloads caused by database rollbacks.
    pub reload_count: u64,
}

/// The lock is held only briefly: records are applied in small batches, and a recomputation's lists by swapping the
/// changed blocks atomically.
#[derive(Default)]
pub struct CatalogCache {
    state: RwLock<CatalogState>,
    write_count: AtomicU64,
    sync_state: watch::Sender<SyncState>,
}

impl CatalogCache {
    pub async fn load(reader: ReadTransaction) -> Result<Self> {
        let cache = Self::default();
        cache.refresh(reader).await.map(|()| cache)
    }

    pub fn read(&self) -> RwLockReadGuard<'_, CatalogState> {
        self.state.read()
    }

    fn write(&self) -> RwLockWriteGuard<'_, CatalogState> {
        let state = self.state.write();
        self.write_count.fetch_add(1, Ordering::SeqCst);
        state
    }

    /// Increases with every change, before that change becomes visible.
    pub fn version(&self) -> u64 {
        self.write_count.load(Ordering::SeqCst)
    }

    /// The catalogue's id, which can differ after a restore.
    pub fn catalog_id(&self) -> Result<CatalogId> {
        self.sync_state.borrow().source.map(|(catalog, _)| catalog).ok_or(Error::CatalogDeleted)
    }

    pub fn sync_state(&self) -> SyncState {
        *self.sync_state.borrow()
    }

    pub async fn wait_until(&self, predicate: impl FnMut(&SyncState) -> bool) {
        _ = self.sync_state.subscribe().wait_for(predicate).await;
    }

    pub(super) fn is_up_to_date(&self, status: &CatalogStatus) -> bool {
        let synced = self.sync_state();
        synced.is_complete && synced.source == Some((status.id, status.version)) && synced.run_token == status.run_token
    }

    /// Empties the cache of a catalogue that was deleted from the database.
    pub(super) fn clear(&self) {
        self.replace(Self::default(), true);
    }

    /// Applies the changes since the last call. It is safe to retry after a failure.
    pub(super) async fn refresh(&self, mut reader: ReadTransaction) -> Result<()> {
        let (synced, runs) = (self.sync_state(), reader.load_recompute_runs().await?);
        let is_descendant = match synced.source {
            Some((catalog, version)) => {
                let has_our_run = synced.run_token.is_none_or(|token| runs.iter().any(|run| run.token == token));
                catalog == reader.catalog.id && has_our_run && reader.is_descendant_of(version).await?
            }
            None => true,
        };
        let last_run = runs.into_iter().next();
        if is_descendant && (synced.source.is_none() || synced.erasures == reader.catalog.erasures) {
            self.apply_changes(&mut reader, last_run).await?;
        } else {
            // Document indexes may now refer to other documents. The old state is served until the new one is complete.
            if !is_descendant {
                tracing::warn!(catalog = %reader.catalog.name, "the database does not continue from what this process has read, as after a failover or a restore; loading everything again");
            }
            let fresh = Self::default();
            fresh.apply_changes(&mut reader, last_run).await?;
            self.replace(fresh, !is_descendant);
        }
        reader.finish().await.map(drop)
    }

    fn replace(&self, fresh: Self, rolled_back: bool) {
        // The old state is dropped with `fresh`, after the lock is released.
        std::mem::swap(&mut *self.write(), &mut *fresh.write());
        self.sync_state.send_replace(SyncState {
            reload_count: self.sync_state().reload_count + u64::from(rolled_back),
            ..fresh.sync_state()
        });
    }

    async fn apply_changes(&self, reader: &mut ReadTransaction, last_run: Option<RecomputeRun>) -> Result<()> {
        let (synced, documents) = (self.sync_state(), self.read().ids().len());
        let source = Some((reader.catalog.id, reader.catalog.version));
        self.sync_state.send_modify(|sync_state| {
            (sync_state.source, sync_state.erasures, sync_state.is_complete) = (source, reader.catalog.erasures, false)
        });
        let CatalogSettings { lists, recommendations, .. } = &reader.catalog.settings;
        let settings = (lists.support_floor, lists.method, *recommendations);
        if settings != {
            let state = self.read();
            (state.support_floor, state.method, state.settings)
        } {
            let mut state = self.write();
            (state.support_floor, state.method, state.settings) = settings;
        }
        let add_ids = |ids: std::str::Split<char>| {
            let ids = ids.collect();
            self.write().ids.intern_all(&ids, drop);
        };
        reader.for_each_id_chunk(documents, add_ids).await?;

        let (records_revision, rules_version) = (reader.catalog.records_revision, reader.catalog.rules_version);
        if records_revision > synced.records_revision {
            let mut records = Vec::with_capacity(RECORDS_PER_LOCK);
            let on_record = |document, record: Record| {
                records.push((document, PrefixBloomFilter::from_fields(&record.fields), record));
                if records.len() == RECORDS_PER_LOCK {
                    self.apply_records(&mut records);
                }
            };
            reader.for_each_changed_record(synced.records_revision, &Field::SERVED, on_record).await?;
            self.apply_records(&mut records);
            self.write().records.visibility.is_complete = reader.catalog.is_complete;
        }
        if rules_version > synced.rules_version {
            let rules = reader.load_rules().await?.into_iter().map(|stored| stored.rule).collect();
            self.write().rules = rules;
        }
        if (records_revision, rules_version) != (synced.records_revision, synced.rules_version) {
            self.write().index_rules();
            self.sync_state.send_modify(|sync_state| {
                (sync_state.records_revision, sync_state.rules_version) = (records_revision, rules_version)
            });
        }

        let mut sync_state = SyncState { is_complete: true, ..self.sync_state() };
        if let Some(run) = last_run.filter(|run| run.number > synced.run_number) {
            (sync_state.run_number, sync_state.run_token, sync_state.completed_request_seq) =
                (run.number, Some(run.token), run.completed_request_seq);
            self.apply_run(reader, synced.run_number, run).await?;
        }
        self.sync_state.send_replace(sync_state);
        Ok(())
    }

    fn apply_records(&self, records: &mut Vec<(DocumentIndex, PrefixBloomFilter, Record)>) {
        let state = &mut *self.write();
        for (document, bloom_filter, record) in records.drain(..) {
            *state.bloom_filters.get_or_grow(document) = bloom_filter;
            state.browse_index.update(document, state.records.fields_of(document), &record.fields);
            state.records.set(document, record);
        }
        state.records.visibility.inherit_suppressions();
    }

    /// Loads the blocks published after run `synced_run_number`, and swaps them in atomically.
    async fn apply_run(&self, reader: &mut ReadTransaction, synced_run_number: i64, run: RecomputeRun) -> Result<()> {
        let coview = reader.load_blocks_after(BlockKind::Coview, synced_run_number).await?;
        let similar = reader.load_blocks_after(BlockKind::Similar, synced_run_number).await?;
        let mut grouping = None;
        if reader.has_grouping_changed_after(synced_run_number).await? {
            grouping = Some(Arc::new(reader.load_grouping().await?.to_grouping()));
        }
        let days = reader.load_days_after(synced_run_number).await?;
        let trends = (!days.is_empty()).then(|| {
            let mut timeline = self.read().trends.timeline.clone();
            days.into_iter().for_each(|(day, visits)| timeline.set(day, visits));
            Arc::new(TrendCache::new(timeline))
        });

        // Dropped only after the lock is released.
        let _replaced = {
            let mut state = self.write();
            state.last_run = Some(run);
            let trends = trends.map(|trends| std::mem::replace(&mut state.trends, trends));
            let grouping = grouping.map(|grouping| std::mem::replace(&mut state.grouping, grouping));
            if grouping.is_some() {
                state.index_rules();
            }
            (trends, grouping, state.coview.replace_all(coview), state.similar.replace_all(similar))
        };
        Ok(())
    }
}
