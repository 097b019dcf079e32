//! The kinds of entry. Each is listed once, and every match over them is exhaustive.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::coview::SignificanceTest;
use super::similar::SimilarityReason;
use crate::base::named::impl_named;

/// Why an entry is in a record's recommendations. The inbox stores it by position, so new variants go last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(SourceKind),
    schema(as = Part),
    doc = "The source of an entry. Sources fill the recommendations in this order.",
    derive(PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case")
)]
pub enum RecommendationReason {
    Pick,
    Tested(SignificanceTest),
    Similar(SimilarityReason),
}

impl_named!(SourceKind);

impl RecommendationReason {
    pub fn source(self) -> SourceKind {
        self.into()
    }

    /// The value of the column `test` in exports and votes: the test's name, or else the source's.
    pub fn test_name(self) -> &'static str {
        match self {
            Self::Tested(test) => test.name(),
            Self::Pick | Self::Similar(_) => self.source().name(),
        }
    }
}

/// A list that is not a record's own box.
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
pub enum ListKind {
    Popular,
    Rising,
    Series,
    Editions,
    Shelf,
    New,
    /// The recommendations for several documents.
    Cart,
}

impl_named!(ListKind);

/// Any entry that readers are shown, for which feedback is totalled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, strum::EnumIs)]
#[serde(untagged)]
pub enum EntryKind {
    Source(SourceKind),
    List(ListKind),
}

impl EntryKind {
    pub fn all() -> impl Iterator<Item = Self> {
        SourceKind::ALL.map(Self::Source).into_iter().chain(ListKind::ALL.map(Self::List))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Source(source) => source.name(),
            Self::List(list) => list.name(),
        }
    }
}
