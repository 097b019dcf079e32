use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::named::impl_named;
use crate::stats::{lsd, pomici};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    /// The LSD test alone
    Lsd,
    /// POSICI alone
    Posici,
    /// POMICI alone
    Pomici,
    /// Whichever of the three suits the sample
    Classic,
    /// Classic, checked against popularity
    #[default]
    Auto,
}

impl_named!(Method);

/// The parameters of a catalogue's co-view lists. `config/alsoviewed.toml` describes each field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListParameters {
    pub method: Method,
    pub support_floor: u32,
    pub max_basket: u32,
    pub length: u32,
    pub alpha: f64,
    pub posici_threshold: f64,
    pub pomici_threshold: f64,
    pub pomici_max_k: u32,
    pub lsd: lsd::LsdParameters,
}

impl Default for ListParameters {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            support_floor: 3,
            max_basket: 100,
            length: 50,
            alpha: 0.05,
            posici_threshold: 0.2,
            pomici_threshold: 0.05,
            pomici_max_k: 15,
            lsd: lsd::LsdParameters::default(),
        }
    }
}

impl ListParameters {
    pub const MAX_LENGTH: u32 = 100;
    /// The upper bound on `max_basket`.
    pub const MAX_BASKET_LIMIT: u32 = 10_000;

    /// Fails with a message that names the first field that is out of range.
    pub fn validate(&self) -> Result<(), String> {
        let fraction = 1e-9..=0.999;
        let integers = |low: u32, high: u32| f64::from(low)..=f64::from(high);
        let fields = [
            ("support_floor", self.support_floor.into(), integers(2, 1_000_000)),
            ("max_basket", self.max_basket.into(), integers(2, Self::MAX_BASKET_LIMIT)),
            ("length", self.length.into(), integers(1, Self::MAX_LENGTH)),
            ("alpha", self.alpha, fraction.clone()),
            ("posici_threshold", self.posici_threshold, fraction.clone()),
            ("pomici_threshold", self.pomici_threshold, fraction.clone()),
            ("pomici_max_k", self.pomici_max_k.into(), integers(2, pomici::MAX_K)),
            ("lsd.min_neighbours", self.lsd.min_neighbours.into(), integers(2, 1_000_000)),
            ("lsd.trim", self.lsd.trim, 0.0..=0.5),
            ("lsd.class_risk", self.lsd.class_risk, fraction.clone()),
            ("lsd.error_budget", self.lsd.error_budget, fraction),
        ];
        match fields.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((name, value, range)) => {
                Err(format!("{name} is {value}, but must be from {} to {}", range.start(), range.end()))
            }
            None => Ok(()),
        }
    }
}
