use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::stats::Histogram;
use crate::stats::fit::Fit;
use crate::stats::lsd::{self, LsdModel};

/// Counts of LSD fit outcomes, as in table 5 of the LSD paper. Each document with a neighbour is in exactly one group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Census)]
pub struct LsdFitCounts {
    pub too_few_neighbours: u64,
    /// Every neighbour was seen once.
    pub no_model: u64,
    pub untestable: u64,
    pub fits: u64,
    pub rejected: u64,
}

impl LsdFitCounts {
    pub fn add(&mut self, histogram: &Histogram, parameters: &lsd::LsdParameters) {
        let group = if histogram.n() < parameters.min_neighbours.into() {
            &mut self.too_few_neighbours
        } else if !LsdModel::exists(histogram.untrimmed()) {
            &mut self.no_model
        } else {
            match Fit::compute(histogram, parameters.trim) {
                Fit::Fits => &mut self.fits,
                Fit::Rejected => &mut self.rejected,
                Fit::Untestable => &mut self.untestable,
            }
        };
        *group += 1;
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            too_few_neighbours: self.too_few_neighbours + other.too_few_neighbours,
            no_model: self.no_model + other.no_model,
            untestable: self.untestable + other.untestable,
            fits: self.fits + other.fits,
            rejected: self.rejected + other.rejected,
        }
    }
}
