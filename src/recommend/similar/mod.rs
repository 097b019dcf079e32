//! Similar titles: content-based recommendations. `docs/method.md` has the method.
//!
//! Which works are candidates depends on their records and view counts alone.

mod search;
mod shared;
mod source;
mod stored_index;
mod terms;
mod tie;
mod vectors;

pub use search::Overlap;
use serde::{Deserialize, Serialize};
pub use shared::{SharedTerm, find_shared_terms};
pub use source::{SimilarSearch, SimilarSource};
pub use stored_index::{StoredTerms, collect_term_keys, find_shard};
pub use terms::TermKind;
use utoipa::ToSchema;
pub use vectors::TermFrequencies;

use super::Label;
use crate::base::named::impl_named;
use crate::catalog::{DocumentIndex, WorkIndex, WorkResolver};

/// The number of editions whose records contribute terms to a work.
const MAX_INDEXED_EDITIONS: usize = 3;

/// What a similar title has most in common with the record.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Tie)]
pub enum SimilarityReason {
    Series,
    Author,
    Subject,
    ClassMark,
    Title,
    Summary,
}

impl_named!(SimilarityReason);

impl Label for SimilarityReason {
    const VALUES: &'static [Self] = &Self::ALL;

    fn position(self) -> u32 {
        self as u32
    }
}

/// Returns the editions whose records contribute terms to `work`.
pub fn indexed_editions(works: WorkResolver, work: WorkIndex) -> impl Iterator<Item = DocumentIndex> {
    works.editions_of(work).take(MAX_INDEXED_EDITIONS)
}
