//! Plans the change of a catalogue's ids to those of a new library system.

use foldhash::{HashMap, HashSet};

use super::{DocumentIds, DocumentIndex, MAX_ID_BYTES, MergeMap, RecordPatch, Withdrawal};
use crate::base::index_vec::Idx;
use crate::base::named::impl_named;

/// Keeps an old id apart from every id of the new system.
const RETIRED_PREFIX: &str = "old:";

/// What happens to the ids that a map lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum UnmappedIds {
    Keep,
    Withdraw,
}

impl_named!(UnmappedIds);

#[derive(Debug, PartialEq, Eq)]
pub enum RenumberingError {
    NothingMapped,
    Unmapped {
        count: usize,
        example: String,
    },
    /// An id that is kept is also the new id of another record.
    Collision(String),
}

#[derive(Debug, Default)]
pub struct Renumbering {
    /// The documents whose ids change, with their new ids.
    pub new_ids: Vec<(DocumentIndex, String)>,
    /// The merges and withdrawals to apply afterwards.
    pub patches: Vec<RecordPatch>,
    pub mapped_count: usize,
    pub merged_count: usize,
    pub unmapped_count: usize,
}

impl Renumbering {
    /// Of several documents with one new id, one takes it and the others are merged into that one. Without a choice for
    /// `unmapped`, the map must have every id.
    pub fn plan(
        ids: &DocumentIds,
        merges: &MergeMap,
        map: &HashMap<String, String>,
        unmapped: Option<UnmappedIds>,
    ) -> Result<Self, RenumberingError> {
        let live = DocumentIndex::range(ids.len()).filter_map(|document| Some((document, ids.get_live(document)?)));
        let (mut mapped, others): (Vec<_>, Vec<_>) = live.partition(|&(_, id)| map.contains_key(id));
        let new_ids: HashSet<&str> = map.values().map(String::as_str).collect();
        let is_retired = |id: &str| id.starts_with(RETIRED_PREFIX) && !new_ids.contains(id);
        let mut used_ids: HashSet<String> =
            others.iter().map(|&(_, id)| id).filter(|id| is_retired(id)).map(Into::into).collect();
        let others: Vec<_> = others.into_iter().filter(|&(_, id)| !is_retired(id)).collect();
        let collision = others.iter().find(|(_, id)| new_ids.contains(id));
        match (unmapped, others.first(), collision) {
            _ if mapped.is_empty() => return Err(RenumberingError::NothingMapped),
            (None, Some(&(_, id)), _) => {
                return Err(RenumberingError::Unmapped { count: others.len(), example: id.into() });
            }
            (Some(UnmappedIds::Keep), _, Some(&(_, id))) => return Err(RenumberingError::Collision(id.into())),
            _ => {}
        }
        let mut retire = |document: DocumentIndex, id: &str| {
            let readable = format!("{RETIRED_PREFIX}{id}");
            let numbered = (0..).map(|attempt| format!("{RETIRED_PREFIX}{}:{attempt}", document.index()));
            let mut candidates = [readable].into_iter().filter(|id| id.len() <= MAX_ID_BYTES).chain(numbered);
            candidates
                .find(|id| !new_ids.contains(id.as_str()) && used_ids.insert(id.clone()))
                .expect("the candidates are endless")
        };

        let mut plan = Self { mapped_count: mapped.len(), unmapped_count: others.len(), ..Self::default() };
        let is_merged = |document| merges.successor(document) != document;
        // A document that is merged already must not become the successor of its own successor.
        mapped.sort_by_key(|&(document, _)| is_merged(document));
        let mut owners = HashMap::<&str, DocumentIndex>::default();
        for (document, id) in mapped {
            let (new_id, owner) = (&map[id], *owners.entry(&map[id]).or_insert(document));
            if owner == document {
                plan.new_ids.extend((new_id != id).then(|| (document, new_id.clone())));
                continue;
            }
            let retired_id = retire(document, id);
            if !is_merged(document) {
                plan.patches.push(RecordPatch {
                    id: retired_id.clone(),
                    merged_into: Some(Some(new_id.clone())),
                    ..RecordPatch::default()
                });
            }
            plan.new_ids.push((document, retired_id));
            plan.merged_count += 1;
        }
        for (document, id) in others.into_iter().filter(|_| unmapped == Some(UnmappedIds::Withdraw)) {
            let id = retire(document, id);
            plan.patches.push(RecordPatch {
                id: id.clone(),
                withdrawn: Some(Some(Withdrawal::Deleted)),
                ..RecordPatch::default()
            });
            plan.new_ids.push((document, id));
        }
        Ok(plan)
    }
}
