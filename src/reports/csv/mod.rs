//! CSV files. Their cells stay text in a spreadsheet.

pub mod export;
pub mod rules;
pub mod usage;
mod writer;
