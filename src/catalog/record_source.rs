//! Decides which source may change which record. Two sources can use one id for different records.

use super::tokenizer::tokenize;
use super::{DocumentIndex, Field, HarvestId, Record, RecordPatch, Withdrawal};

/// The source of a patch. Files and the API together own the records that have no origin.
#[derive(Debug, Clone)]
pub enum RecordSource {
    /// An explicit edit, which may change any record.
    Api,
    File,
    Harvest {
        origin: HarvestId,
        /// The harvests of other sets of the same repository, whose ids mean the same records.
        siblings: Vec<HarvestId>,
    },
}

/// The id belongs to a different record, from the harvest `owner` or else from a file or the API.
#[derive(Debug, Clone)]
pub struct SourceConflict {
    pub id: String,
    pub owner: Option<HarvestId>,
}

/// The records that would be withdrawn because a full import lacks them.
pub struct MissingRecords {
    pub documents: Vec<DocumentIndex>,
    /// The number of records that the import was expected to contain.
    pub total_count: usize,
}

impl MissingRecords {
    pub fn count(&self) -> usize {
        self.documents.len()
    }

    /// Whether the count is small enough to be weeding, and not a truncated export.
    pub fn is_plausible(&self) -> bool {
        self.count() <= (self.total_count / 10).max((self.total_count / 2).clamp(1, 5))
    }
}

impl RecordSource {
    pub fn origin(&self) -> Option<HarvestId> {
        match *self {
            Self::Harvest { origin, .. } => Some(origin),
            Self::Api | Self::File => None,
        }
    }

    /// Applies `patch` to `record`, unless that would replace or withdraw another source's record. `successor` is
    /// `patch.merged_into`, resolved to an index.
    pub fn apply(
        &self,
        record: &mut Record,
        patch: &RecordPatch,
        successor: Option<Option<DocumentIndex>>,
    ) -> Result<(), SourceConflict> {
        let stored_title = record.fields.get(Field::Title).filter(|_| !record.title_from_pages);
        let (new_title, old_withdrawal) = (patch.title(), record.status.withdrawn);
        let is_foreign = !self.may_replace(record.origin)
            && stored_title.is_some_and(|stored| new_title.is_none_or(|new| !titles_agree(stored, new)));
        if is_foreign && (new_title.is_some() || patch.withdrawn.flatten().is_some()) {
            return Err(SourceConflict { id: patch.id.clone(), owner: record.origin });
        }
        // A catalogue is often loaded from a file first and harvested later, so a harvest adopts the file's records.
        let takes_ownership = match self {
            Self::Api => false,
            Self::Harvest { .. } if record.origin.is_none() => !is_foreign,
            Self::File | Self::Harvest { .. } => {
                new_title.is_some() && (stored_title.is_none() || old_withdrawal == Some(Withdrawal::Deleted))
            }
        };
        record.apply(patch, successor);
        if is_foreign {
            // Without a title, the patch only adds to the record, as a file of `work` values does.
            record.status.withdrawn = old_withdrawal;
        }
        if takes_ownership {
            record.origin = self.origin();
        }
        Ok(())
    }

    fn may_replace(&self, owner: Option<HarvestId>) -> bool {
        match self {
            Self::Api => true,
            Self::File => owner.is_none(),
            Self::Harvest { origin, siblings } => {
                owner.is_some_and(|owner| owner == *origin || siblings.contains(&owner))
            }
        }
    }
}

/// Whether two sources' titles for one id name the same record. One format may leave out the subtitle.
fn titles_agree(a: &str, b: &str) -> bool {
    let main_words = |title: &str| tokenize(title.split([':', '/']).next().unwrap_or_default());
    a == b
        || (!main_words(a).is_empty()
            && (tokenize(a) == tokenize(b) || tokenize(a) == main_words(b) || main_words(a) == tokenize(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_agree_apart_from_spelling_and_a_missing_subtitle() {
        assert!(titles_agree("Émile : ou de l'éducation", "emile") && titles_agree("Bees: a guide", "Bees. A guide"));
        assert!(
            !titles_agree("Report: 2020", "Report: 2021")
                && !titles_agree("Bees", "Bees of Europe")
                && !titles_agree("?", "!")
        );
    }
}
