//! Reads a map from the ids of an old library system to those of a new one.

use foldhash::HashMap;

use super::report::quote;
use super::table::{self, ColumnKind, ColumnSpec};
use super::{BadRow, ImportReport, Input, TableOptions};

/// Adds each row's old and new id to `map`. An old id may have only one new id.
pub fn read_id_map(
    input: Input,
    options: &TableOptions,
    map: &mut HashMap<String, String>,
    report: &mut ImportReport,
) -> anyhow::Result<()> {
    let column = |names, kind| ColumnSpec { names, explicit_name: None, option: None, kind };
    let columns = [
        column(&["oldid", "old", "from", "legacyid"], ColumnKind::Id("old_id")),
        column(&["newid", "new", "to"], ColumnKind::SparseId("new_id")),
    ];
    table::read_rows(input, options, &columns, report, |[old_id, new_id], _| {
        let mapped = map.entry(old_id.into()).or_insert_with(|| new_id.into());
        let conflict = || format!("{} is mapped to both {} and {}", quote(old_id), quote(mapped), quote(new_id));
        (mapped == new_id).ok_or_else(|| BadRow::new("a second new id", conflict()))
    })
}
