//! Co-view recommendations: pairs that passed a significance test. `docs/method.md` has the method.

mod fit_counts;
mod parameters;
pub mod significance;

pub use fit_counts::LsdFitCounts;
pub use parameters::{ListParameters, Method};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Label;
use crate::base::named::impl_named;

/// The test that accepted an entry.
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
#[schema(as = Test)]
pub enum SignificanceTest {
    Lsd,
    Posici,
    Pomici,
    Multinomial,
}

impl_named!(SignificanceTest);

impl Label for SignificanceTest {
    const VALUES: &'static [Self] = &Self::ALL;

    fn position(self) -> u32 {
        self as u32
    }
}
