//! Utilities for every layer, with no knowledge of lists or records.

pub mod child_process;
pub mod clock;
pub mod cpu;
pub mod csv_escape;
pub mod day;
pub mod format;
pub mod index_vec;
pub mod metrics;
pub mod named;
pub mod prefetch;
pub mod secret;
pub mod settings_lists;
pub mod strings;
pub mod supervise;
