//! Changes of records and rules, each committed together with its audit entries.

use std::time::Duration;

use super::access::Principal;
use super::{App, Problem, ServedCatalog};
use crate::base::day::Day;
use crate::catalog::audit::{AuditEvent, CatalogChange};
use crate::catalog::{Field, RecordPatch};
use crate::reports::audit::{describe_record_changes, describe_rule_changes};
use crate::store::{self, AuditId, CatalogRow, WriteTransaction};

const CACHE_SYNC_TIMEOUT: Duration = Duration::from_secs(2);

impl App {
    /// Returns the last audit entry, or `None` if nothing has changed.
    pub(super) async fn apply_change(
        &self,
        catalog: &ServedCatalog,
        principal: &Principal,
        change: CatalogChange,
    ) -> Result<Option<AuditId>, Problem> {
        let write = async {
            let writer = self.store.begin_write(catalog.cache.catalog_id()?).await?;
            commit_change(writer, catalog, principal, change).await
        };
        Ok(wait_until_served(catalog, self.with_database(write).await?).await)
    }

    /// Like [`Self::apply_change`], for the change that reverts `entry`. A second call changes nothing.
    pub(super) async fn undo_change(
        &self,
        catalog: &ServedCatalog,
        principal: &Principal,
        entry: AuditId,
    ) -> Result<Option<AuditId>, Problem> {
        let write = async {
            let mut writer = self.store.begin_write(catalog.cache.catalog_id()?).await?;
            match writer.take_undo_step(entry).await? {
                Some(step) => {
                    commit_change(writer, catalog, principal, step.into_change(&principal.name, Day::today())).await
                }
                None => Ok((writer.commit().await?, None)),
            }
        };
        Ok(wait_until_served(catalog, self.with_database(write).await?).await)
    }
}

async fn commit_change(
    mut writer: WriteTransaction,
    catalog: &ServedCatalog,
    principal: &Principal,
    change: CatalogChange,
) -> store::Result<(CatalogRow, Option<AuditId>)> {
    let events = match change {
        CatalogChange::Records(patches) => patch_records(&mut writer, &patches).await?,
        CatalogChange::Rules(changes) => {
            let work_of = |document| catalog.cache.read().recommender().works().work_of(document);
            let applied = writer.change_rules(&changes, work_of).await?;
            describe_rule_changes(&mut writer, applied).await?
        }
    };
    let entry = writer.add_audit_events(&principal.name, &events).await?;
    Ok((writer.commit().await?, entry))
}

async fn patch_records(writer: &mut WriteTransaction, patches: &[RecordPatch]) -> store::Result<Vec<AuditEvent>> {
    let staff_patches: Vec<_> =
        patches.iter().filter(|patch| patch.suppressed.is_some() || patch.get(Field::StaffWork).is_some()).collect();
    let documents =
        writer.find_documents(&staff_patches.iter().map(|patch| patch.id.as_str()).collect::<Vec<_>>()).await?;
    let stored = writer
        .load_records(&[Field::Title, Field::StaffWork], &Vec::from_iter(documents.iter().flatten().copied()))
        .await?;
    let changed_count = writer.patch_records(patches).await?;
    let before = documents.iter().map(|document| document.and_then(|document| stored.get(&document)));
    Ok(describe_record_changes(patches, staff_patches.into_iter().zip(before), changed_count))
}

/// Returns `entry` once this process's cache includes the version `stored`, or after [`CACHE_SYNC_TIMEOUT`].
async fn wait_until_served(catalog: &ServedCatalog, (stored, entry): (CatalogRow, Option<AuditId>)) -> Option<AuditId> {
    let served = catalog.cache.wait_until(|synced| {
        synced.records_revision >= stored.records_revision && synced.rules_version >= stored.rules_version
    });
    _ = tokio::time::timeout(CACHE_SYNC_TIMEOUT, served).await;
    entry
}
