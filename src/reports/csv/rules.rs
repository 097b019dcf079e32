use std::io::Write;

use super::writer::write_csv;
use crate::reports::rules::ListedRule;

/// Writes `rules` in the form that `import rules` reads.
pub fn write_rules(rules: Vec<ListedRule>, output: impl Write) -> csv::Result<()> {
    let row = |ListedRule { document_id, block, pick, note, date, by }| {
        [document_id, block.unwrap_or_default(), pick.unwrap_or_default(), note, date.to_string(), by]
    };
    write_csv(output, ["document_id", "block", "pick", "note", "date", "by"], rules.into_iter().map(row))
}
