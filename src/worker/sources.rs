//! The identity of each source of records, across changes to its address, its sets and its name.

use anyhow::{bail, ensure};

use crate::base::format::pluralize;
use crate::catalog::{HarvestId, RecordSource};
use crate::import::quote;
use crate::settings::{HarvestSettings, HarvestSource};
use crate::store::{HarvestRow, RecordUpsert, Result, WriteTransaction};

/// Finds or creates the row of a harvest. `name` is its name in the settings, if it has one.
pub async fn identify_harvest(
    writer: &mut WriteTransaction,
    name: Option<&str>,
    source: &HarvestSource,
) -> Result<HarvestId> {
    let rows = writer.load_harvests().await?;
    let schedules = writer.catalog.settings.harvest_schedules();
    let is_scheduled = |row: &HarvestRow| row.name.as_deref().is_some_and(|name| schedules.contains_key(name));
    let (scheduled, unscheduled): (Vec<_>, Vec<_>) = rows.iter().partition(|row| is_scheduled(row));
    let by_name = rows.iter().find(|row| name.is_some() && row.name.as_deref() == name);
    let existing = by_name.or(unscheduled.iter().copied().find(|row| row.source.matches(source)));
    if let (None, None, Some(row)) = (name, existing, scheduled.iter().find(|row| row.source.matches(source))) {
        return Ok(row.id);
    }
    let origin = writer.save_harvest(existing, name, source).await?.id;
    // Earlier commands and names may have harvested sets that this one covers.
    let is_covered = |other: &HarvestSource| {
        other.has_same_repository(source)
            && (source.sets.is_empty() || (!other.sets.is_empty() && other.sets.is_subset(&source.sets)))
    };
    for row in unscheduled.into_iter().filter(|row| row.id != origin && is_covered(&row.source)) {
        writer.transfer_records(Some(row.id), Some(origin)).await?;
    }
    Ok(origin)
}

pub fn to_record_source(harvest: &HarvestRow, harvests: &[HarvestRow]) -> RecordSource {
    let siblings = harvests.iter().filter(|row| row.source.has_same_repository(&harvest.source));
    RecordSource::Harvest { origin: harvest.id, siblings: siblings.map(|row| row.id).collect() }
}

/// Reassigns the records of the source `replaced`, which is a harvest's name or address, or `file`, to `origin`.
pub async fn replace_source(
    writer: &mut WriteTransaction,
    replaced: &str,
    origin: Option<HarvestId>,
) -> anyhow::Result<()> {
    if replaced == HarvestSettings::FILE_NAME && origin.is_some() {
        return Ok(writer.transfer_records(None, origin).await?);
    }
    let address = HarvestSettings { url: replaced.into(), ..HarvestSettings::default() }.source().address;
    let rows = writer.load_harvests().await?;
    let others = rows.iter().filter(|row| Some(row.id) != origin);
    let named: Vec<_> =
        others.clone().filter(|row| row.name.as_deref() == Some(replaced) || row.source.address == address).collect();
    if named.is_empty() {
        let labels: Vec<_> = others.map(get_source_label).chain(origin.map(|_| HarvestSettings::FILE_NAME)).collect();
        bail!(
            "there is no other source {}. The others are: {}",
            quote(replaced),
            if labels.is_empty() { "none".into() } else { labels.join(", ") }
        );
    }
    for row in named {
        let is_scheduled =
            row.name.as_deref().is_some_and(|name| writer.catalog.settings.harvest_schedules().contains_key(name));
        ensure!(
            !is_scheduled,
            "the harvest {} is still in the settings. Remove it and restart the service first",
            quote(get_source_label(row))
        );
        writer.transfer_records(Some(row.id), origin).await?;
    }
    Ok(())
}

fn get_source_label(harvest: &HarvestRow) -> &str {
    harvest.name.as_deref().unwrap_or(&harvest.source.address)
}

/// Describes the records that `upsert` skipped, with the remedies. Returns `None` if it skipped none.
pub async fn describe_conflicts(writer: &mut WriteTransaction, upsert: &RecordUpsert) -> Result<Option<String>> {
    let Some(conflict) = &upsert.first_conflict else { return Ok(None) };
    let rows = writer.load_harvests().await?;
    let owner = rows.iter().find(|row| Some(row.id) == conflict.owner);
    Ok(Some(format!(
        "Skipped {} whose id belongs to a different record of another source, such as {} from {}. \
         To keep both, give one source an id template, such as 'repo-{{id}}'. \
         If this source replaces the other, run it once with --replaces {}.",
        pluralize(upsert.conflict_count, "record"),
        quote(&conflict.id),
        owner.map_or("a file or the API".into(), |owner| owner.source.to_string()),
        owner.map_or(HarvestSettings::FILE_NAME, get_source_label),
    )))
}
