//! Readers of files and of OAI-PMH. They depend on neither the flags nor the database: a command supplies their inputs,
//! and stores their output in one transaction.

mod archive;
pub mod baseline;
pub mod dates;
mod input;
pub mod items;
pub mod log;
pub mod oai;
mod option;
pub mod records;
pub mod renumbering;
mod report;
pub mod rules;
pub mod sessions;
mod table;
mod workbook;

pub use input::Input;
pub use option::{ImportKind, ImportOption};
pub use report::{BadRow, ImportReport, quote};
pub use table::{RowCondition, RowFilter, TableOptions};
