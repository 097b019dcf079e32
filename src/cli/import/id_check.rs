//! Stops an import of usage whose ids are not those of the catalogue's records.

use anyhow::bail;

use crate::base::format::{format_number, pluralize};
use crate::catalog::DocumentIds;
use crate::import::quote;
use crate::store::WriteTransaction;

const MAX_SAMPLE_SIZE: usize = 2_000;
/// With fewer ids or records than this, a lack of matches says little.
const MIN_COMPARABLE_COUNT: usize = 10;
/// Ids match almost no record if fewer than one in this many of those that could match do.
const MIN_MATCH_DIVISOR: usize = 20;

/// Fails with examples and `remedy` if almost none of `ids` has a record.
pub async fn check_ids_match_records(
    writer: &mut WriteTransaction,
    ids: &DocumentIds,
    remedy: &str,
) -> anyhow::Result<()> {
    let step = ids.len().div_ceil(MAX_SAMPLE_SIZE).max(1);
    let (record_count, Some(record_id)) = writer.count_records_up_to(ids.len()).await? else { return Ok(()) };
    let sample: Vec<&str> = ids.iter().step_by(step).collect();
    let max_match_count = record_count / step;
    let match_count = writer.count_ids_with_records(&sample).await?;
    if max_match_count >= MIN_COMPARABLE_COUNT && match_count * MIN_MATCH_DIVISOR < max_match_count {
        bail!(
            "these ids match almost no record: {} of {} do. An id here looks like {}, and a record's like {}.\n\
             Nothing was applied. {remedy}. If the ids are right, add ⟨force⟩",
            format_number(match_count),
            pluralize(sample.len(), "id"),
            quote(sample[0]),
            quote(&record_id),
        );
    }
    Ok(())
}
