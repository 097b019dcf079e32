use serde::{Deserialize, Serialize};

use crate::base::named::impl_named;

/// What a reader does with a record, beyond viewing it.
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
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Hold,
    Loan,
    Download,
}

impl_named!(Outcome);
