//! Explanations as data. `text::sentences` turns each into a sentence, which is also its JSON form.

use chrono::NaiveDate;
use serde_with::SerializeDisplay;

use crate::catalog::works::Difference;
use crate::catalog::{ExclusionReason, MatchRule};
use crate::recommend::coview::SignificanceTest;
use crate::recommend::ranker::Ranker;
use crate::recommend::similar::SharedTerm;

/// Why an entry is among a record's recommendations.
#[derive(Debug, Clone, SerializeDisplay)]
pub enum EntryReason {
    Picked {
        key_name: String,
        date: NaiveDate,
        note: String,
    },
    AbovePopularity {
        session_count: u32,
        predicted: f64,
    },
    Outlier {
        session_count: u32,
        test: SignificanceTest,
    },
    Similar(SharedTerms),
    /// The data has changed since the list was computed.
    Outdated,
}

/// The terms that two records share, grouped by reason.
#[derive(Debug, Clone, Default, SerializeDisplay)]
pub struct SharedTerms {
    pub terms: Vec<(SharedTerm, String)>,
    /// `None` unless the two are volumes of one series.
    pub volume: Option<VolumeRelation>,
}

#[derive(Debug, Clone, Copy)]
pub enum VolumeRelation {
    Next,
    Other,
}

/// Why a record's recommendations include no similar title.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub enum NoSimilarReason {
    SwitchedOff,
    SeedExcluded(ExclusionReason),
    NoRecord,
    NotComparedYet,
    /// Picks and co-view entries fill all `length` positions.
    ListFull {
        length: usize,
    },
    AllExcluded,
    NoTieForChildren,
    NoTie,
}

/// What the ranker has learnt from a catalogue's sessions.
#[derive(Debug, Clone, SerializeDisplay)]
pub struct RankerSummary(pub Ranker);

/// Why a record is an edition of its work.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub struct EditionReason(pub MatchRule);

/// Why a work with a similar title is not joined with a record's.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub struct SeparationReason {
    pub difference: Difference,
    pub is_look_alike: bool,
}

/// Why a neighbour is on a list or not. `checks_popularity` is true for the method `auto`.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub enum NeighbourReason {
    Outlier { test: SignificanceTest, checks_popularity: bool },
    FarAbovePopularity,
    Excluded(ExclusionReason),
    SeedExcluded(ExclusionReason),
    ListFull { length: u32 },
    ExplainedByPopularity,
    NotSignificant,
    NoFit,
    NoTest,
    NoOutlier { test: SignificanceTest, checks_popularity: bool },
}

/// Why a test applied, or none did. `n` is the neighbour count and `k` the co-inspection count.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub enum TestChoice {
    NoSample,
    TooSmallForLsd { n: u64, min_n: u32 },
    TooLargeForPomici { k: u64, max_k: u32 },
    Configured(SignificanceTest),
    Pomici { k: u64, max_k: u32 },
    Lsd { k: u64, max_k: u32, n: u64, min_n: u32 },
    Posici { k: u64, n: u64 },
}

/// The outcome for a whole list.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub struct ListSummary {
    pub outcome: ListOutcome,
    /// The number of neighbours whose count the contributor cap lowered.
    pub capped_count: u32,
}

#[derive(Debug, Clone, Copy)]
pub enum ListOutcome {
    Listed {
        neighbour_count: u64,
        listed_count: u32,
    },
    UnknownId,
    SeedExcluded(ExclusionReason),
    NoNeighbours {
        max_basket: u32,
    },
    BelowSupportFloor {
        support_floor: u32,
        max_count: u32,
    },
    AllExcluded,
    ExplainedByPopularity,
    /// The counts are those of the neighbour with the smallest p-value.
    NotSignificant {
        session_count: u32,
        predicted: f64,
    },
    NoFit,
    NoOutlier {
        test: SignificanceTest,
        support_floor: u32,
    },
    NoTest(TestChoice),
}

/// What has changed since the last recomputation.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub enum PendingChange {
    Views,
    RecordsOrSettings,
}

/// Why a record is never shown under its own id.
#[derive(Debug, Clone, Copy, SerializeDisplay)]
pub enum HiddenReason {
    Excluded(ExclusionReason),
    Merged,
}

/// Why readers do not see a pick.
#[derive(Debug, Clone, Copy)]
pub enum InactivePick {
    SeedExcluded(ExclusionReason),
    SameWork,
    Excluded(ExclusionReason),
}
