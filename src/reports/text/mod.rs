//! All wording of reports: reasons, labels, test diagnostics and warnings.

pub mod diagnostics;
mod evidence;
mod labels;
mod ranker;
mod sentences;
pub mod traffic;
pub mod warnings;
