//! Explanations and figures, for commands, the API and the dashboard alike.
//!
//! The modules at this level gather data. [`text`], [`csv`] and [`metrics`] present it.

pub mod audit;
pub mod coverage;
pub mod csv;
pub mod diagnostics;
pub mod entries;
pub mod experiment;
pub mod explanation;
pub mod metrics;
pub mod overview;
pub mod reasons;
pub mod record_summary;
pub mod related;
pub mod rules;
pub mod text;
pub mod trends;
pub mod usage;
