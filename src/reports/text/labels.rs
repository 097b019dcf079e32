//! Headings and short labels for the dashboard and the terminal.

use crate::base::format::{compute_ratio, format_estimate, format_percent};
use crate::recommend::coview::SignificanceTest;
use crate::recommend::{EntryKind, ListKind, SourceKind};
use crate::reports::coverage::CoverageCounts;
use crate::reports::trends::TrendRow;
use crate::reports::usage::OutcomeTotals;

impl SignificanceTest {
    pub fn title(self) -> &'static str {
        match self {
            Self::Lsd => "LSD",
            Self::Posici => "POSICI",
            Self::Pomici => "POMICI",
            Self::Multinomial => "Multinomial",
        }
    }
}

impl SourceKind {
    /// The heading that readers see.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Pick => "Staff picks",
            Self::Tested => "Others also viewed",
            Self::Similar => "Similar titles",
        }
    }
}

impl EntryKind {
    /// The label of a row in a report.
    pub fn title(self) -> &'static str {
        match self {
            Self::Source(SourceKind::Tested) => "Also viewed",
            Self::Source(source) => source.heading(),
            Self::List(ListKind::Popular) => "Popular",
            Self::List(ListKind::Rising) => "Rising",
            Self::List(ListKind::Series) => "Series",
            Self::List(ListKind::Editions) => "Other editions",
            Self::List(ListKind::Shelf) => "Shelf",
            Self::List(ListKind::New) => "New titles",
            Self::List(ListKind::Cart) => "Carts and saved lists",
        }
    }
}

impl CoverageCounts {
    pub fn format_share(&self, part: u64) -> String {
        format_percent(compute_ratio(part as f64, self.all as f64))
    }
}

impl OutcomeTotals {
    pub fn format_share(&self) -> String {
        format_percent(compute_ratio(self.followed_click as f64, self.all as f64))
    }
}

impl TrendRow {
    pub fn format_expected(&self) -> String {
        self.expected.map_or("new".into(), |expected| format_estimate(expected.into()))
    }
}
