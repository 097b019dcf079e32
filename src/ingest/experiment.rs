//! Experiments: what is compared, and which arm a reader is in.
//!
//! A reader is a subnet on one day. That needs nothing on the device and nothing stored beyond the day's salt.

use serde::{Deserialize, Serialize};

use super::HashedAddress;
use crate::base::named::impl_named;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct ExperimentId(pub i32);

/// What the other arm is shown instead of the box.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Alternative {
    /// The catalogue's own box, which this CSS selector names
    HostBox { selector: String },
    /// The box in another layout
    Layout { layout: String },
    /// The box without its tested entries
    SimilarOnly,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Arm {
    /// The box as the page asks for it
    Ours,
    Other,
}

impl_named!(Arm);

/// Each counts at most once for a reader.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ExperimentStep {
    /// A record's page asks for the reader's arm
    Assignment,
    /// That arm's box is on the page
    Impression,
    Click,
}

impl_named!(ExperimentStep);

impl Arm {
    /// `subnet` is hashed with the day's salt, so the arm is random and new each day.
    pub fn assign(experiment: ExperimentId, subnet: HashedAddress) -> Self {
        let hash = blake3::hash(&[&subnet.today.to_le_bytes()[..], bytemuck::bytes_of(&experiment)].concat());
        if hash.as_bytes()[0].is_multiple_of(2) { Self::Ours } else { Self::Other }
    }
}
