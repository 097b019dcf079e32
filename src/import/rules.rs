//! Files of rules, as `export rules` writes them.

use super::sessions::{SessionLayout, TimeColumn};
use super::table::{self, ColumnKind, ColumnSpec};
use super::{BadRow, ImportReport, Input, TableOptions, dates};
use crate::catalog::{Rule, RuleAudit, RuleChange, normalize_text};

/// A row without a date or a name takes it from `default_audit`.
pub fn read_rules(
    input: Input,
    options: &TableOptions,
    date_format: Option<dates::DateFormat>,
    default_audit: &RuleAudit,
    report: &mut ImportReport,
) -> anyhow::Result<Vec<RuleChange>> {
    let column = |names, kind| ColumnSpec { names, explicit_name: None, option: None, kind };
    let columns = [
        column(&table::DOCUMENT_NAMES, ColumnKind::Id("document_id")),
        column(&["block"], ColumnKind::OptionalId("block")),
        column(&["pick"], ColumnKind::OptionalId("pick")),
        column(&["note"], ColumnKind::Text),
        column(&["date"], ColumnKind::Text),
        column(&["by"], ColumnKind::Text),
    ];
    let (file, layout) = (input.name.clone(), SessionLayout { date_format, ..SessionLayout::default() });
    let (mut rules, mut times) = (Vec::new(), TimeColumn::new(&layout));
    table::read_rows(input, options, &columns, report, |[document, block, pick, note, date, by], _| {
        let [block, pick] = [block, pick].map(|id| Some(id).filter(|id| !id.is_empty()));
        let rule = Rule::from_fields(document, block, pick).map_err(|cause| BadRow::new("a bad rule", cause))?;
        let text =
            |name, cell| normalize_text(cell).map_err(|error| BadRow::new("a bad value", format!("{name} {error}")));
        let (note, key_name) =
            (text("note", note)?.unwrap_or_default(), text("by", by)?.unwrap_or(default_audit.key_name.clone()));
        times.push(rules.len(), date, "")?;
        rules.push((rule, RuleAudit { note, key_name, day: default_audit.day }));
        Ok(())
    })?;
    let times = times.finish().map_err(|cause| anyhow::anyhow!("{file}: {cause}"))?;
    for ((_, audit), time) in rules.iter_mut().zip(times) {
        audit.day = time.day().unwrap_or(audit.day);
    }
    Ok(rules.into_iter().map(|(rule, audit)| RuleChange::Add(rule, audit)).collect())
}
