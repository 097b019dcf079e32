//! From baskets and records to recommendations. [`pipeline`] computes the ranked lists, and [`recommender`] blends them
//! at read time. No I/O, no clock and no prose.

mod baskets;
mod contributor;
pub mod cooccurrence;
pub mod coview;
mod entry;
pub mod evaluate;
mod grouping;
mod lists;
pub mod pipeline;
pub mod quality;
pub mod ranker;
pub mod recommender;
pub mod refresh;
mod settings;
pub mod similar;
mod snapshot;
pub mod summary;
pub mod trends;

pub use baskets::Baskets;
pub use contributor::{Attribution, UserBucket};
pub use entry::{EntryKind, ListKind, RecommendationReason, SourceKind};
pub use grouping::GroupingLists;
pub use lists::{BLOCK_SIZE, Label, ListBlock, Lists};
pub use settings::RecommendationSettings;
pub use snapshot::{MIN_SNAPSHOT_STEP, SnapshotDelta};
