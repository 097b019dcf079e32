//! From anonymous page views to baskets, for the widget and for access logs alike.
//! No I/O and no clock.

mod batch;
mod client;
mod crawls;
mod experiment;
mod finalize;
mod hashes;
mod ignored;
pub mod merge;
mod outcome;
mod period;
mod quota;
mod robots;
mod rules;
mod sessionize;

pub use batch::{AddedCounts, BasketBatch, BatchKind, Loan, NewBasket, StoredHistory};
pub use client::{ClientKey, Peer, RequestFilter, RequestInfo, parse_address};
pub use crawls::CrawlDetector;
pub use experiment::{Alternative, Arm, ExperimentId, ExperimentStep};
pub use finalize::{VisitFinalizer, VisitValidator};
pub use hashes::{ContributorHasher, Salts, SessionHasher, Visitor, VisitorHasher};
pub use ignored::IgnoreReason;
pub use outcome::Outcome;
pub use period::{Period, PeriodSource};
pub use quota::{HashedAddress, QuotaCounters, QuotaKey};
pub use robots::RobotMatcher;
pub use rules::{IdPattern, VisitRules};
pub use sessionize::{ReferrerKind, ViewSpan, Visit, coalesce_spans, split_visits};
