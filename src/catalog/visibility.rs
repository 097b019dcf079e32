//! Decides which documents may be shown. Recomputations, reads, exports and explanations all use it.

use foldhash::HashSet;

use super::{DocumentIndex, MergeMap};
use crate::base::index_vec::{Idx, IndexVec};
use crate::base::named::impl_named;

/// The flags that determine whether a record is shown. Staff set `suppressed` and the catalogue sets `withdrawn`;
/// neither clears the other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RecordStatus {
    pub suppressed: bool,
    pub withdrawn: Option<Withdrawal>,
    /// The catalogue has supplied at least one field, as opposed to an id known only from views.
    pub has_metadata: bool,
    pub merged_into: Option<DocumentIndex>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Withdrawal {
    /// The catalogue has the record, but hides it from the public.
    Hidden,
    /// The catalogue no longer has the record.
    Deleted,
}

impl_named!(Withdrawal);

/// Why a document is not recommended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExclusionReason {
    Suppressed,
    Withdrawn,
    /// The catalogue is complete, and does not contain this id.
    NotInCatalog,
    /// The seed record is for children or young adults, and this one is not.
    NotForChildren,
    /// A staff rule blocks it for the seed record.
    Blocked,
    /// It does not match the request's filter.
    Filtered,
}

#[derive(Debug, Clone, Copy, Default)]
struct StatusFlags {
    suppressed: bool,
    withdrawn: bool,
    has_metadata: bool,
    merged: bool,
    /// A suppressed record has been merged into this one.
    inherits_suppression: bool,
}

/// The status of every document of a catalogue.
#[derive(Debug, Clone, Default)]
pub struct Visibility {
    flags: IndexVec<DocumentIndex, StatusFlags>,
    pub merges: MergeMap,
    /// The records that are both suppressed and merged, and their successors as of [`Self::inherit_suppressions`].
    suppressed_merged: HashSet<DocumentIndex>,
    suppressed_successors: Vec<DocumentIndex>,
    /// The whole catalogue has been imported or harvested.
    pub is_complete: bool,
}

impl Visibility {
    /// Call [`Self::inherit_suppressions`] after the last change.
    pub fn set(
        &mut self,
        document: DocumentIndex,
        RecordStatus { suppressed, withdrawn, has_metadata, merged_into }: RecordStatus,
    ) {
        let (flags, merged) = (self.flags.get_or_grow(document), merged_into.is_some());
        let previous = *flags;
        *flags = StatusFlags { suppressed, withdrawn: withdrawn.is_some(), has_metadata, merged, ..previous };
        if previous.merged || merged {
            self.merges.set(document, merged_into);
            if suppressed && merged {
                self.suppressed_merged.insert(document);
            } else {
                self.suppressed_merged.remove(&document);
            }
        }
    }

    /// Suppresses the successor of each suppressed record. Otherwise a merge would show the title again.
    pub fn inherit_suppressions(&mut self) {
        let successors = self.suppressed_merged.iter().map(|&document| self.merges.successor(document)).collect();
        for document in std::mem::replace(&mut self.suppressed_successors, successors) {
            self.flags[document].inherits_suppression = false;
        }
        for &document in &self.suppressed_successors {
            self.flags.get_or_grow(document).inherits_suppression = true;
        }
    }

    /// Completes a bulk load. Fails with a document of a merge cycle, if there is one.
    pub fn resolve_merges(&mut self) -> Result<(), DocumentIndex> {
        self.merges.flatten()?;
        self.inherit_suppressions();
        Ok(())
    }

    #[inline]
    fn flags(&self, document: DocumentIndex) -> StatusFlags {
        self.flags.get(document).copied().unwrap_or_default()
    }

    #[inline]
    pub fn prefetch(&self, document: DocumentIndex) {
        self.flags.prefetch(document);
    }

    /// Omits the documents that only inherit a suppression.
    pub fn list_suppressed(&self) -> impl Iterator<Item = DocumentIndex> + Clone {
        DocumentIndex::range(self.flags.len()).filter(|&document| self.flags[document].suppressed)
    }

    pub fn is_suppressed(&self, document: DocumentIndex) -> bool {
        let flags = self.flags(document);
        flags.suppressed || flags.inherits_suppression
    }

    /// Returns the document to show for the list entry `document`: itself or its successor.
    #[inline]
    pub fn resolve_candidate(&self, document: DocumentIndex) -> Result<DocumentIndex, ExclusionReason> {
        let successor = self.successor(document);
        match self.flags(successor) {
            StatusFlags { suppressed: true, .. } | StatusFlags { inherits_suppression: true, .. } => {
                Err(ExclusionReason::Suppressed)
            }
            StatusFlags { withdrawn: true, .. } => Err(ExclusionReason::Withdrawn),
            StatusFlags { has_metadata: false, .. } if self.is_complete => Err(ExclusionReason::NotInCatalog),
            _ => Ok(successor),
        }
    }

    /// Returns the document whose recommendations are served for `document`.
    #[inline]
    pub fn resolve_seed(&self, document: DocumentIndex) -> Result<DocumentIndex, ExclusionReason> {
        match self.resolve_candidate(document) {
            // Its page exists, so it was probably catalogued after the last import.
            Err(ExclusionReason::NotInCatalog) => Ok(self.successor(document)),
            resolved => resolved,
        }
    }

    /// Follows merges from `document` to the end of the chain.
    #[inline]
    pub fn successor(&self, document: DocumentIndex) -> DocumentIndex {
        if self.flags(document).merged { self.merges.successor(document) } else { document }
    }
}
