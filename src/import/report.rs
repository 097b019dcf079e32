//! The summary with which every import ends.

use std::collections::BTreeMap;
use std::fmt;

use crate::base::format::{format_number, pluralize};

/// Why a row cannot be used.
#[derive(Debug)]
pub struct BadRow {
    /// The heading under which such rows are counted.
    pub kind: &'static str,
    pub cause: String,
    /// Exports normally contain such rows, so it does not stop an import.
    pub is_expected: bool,
}

impl BadRow {
    pub fn new(kind: &'static str, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), is_expected: false }
    }

    pub fn expected(kind: &'static str, cause: impl Into<String>) -> Self {
        Self { is_expected: true, ..Self::new(kind, cause) }
    }
}

#[derive(Debug)]
pub struct ImportReport {
    /// What is counted: "row", "line" or "record".
    unit: &'static str,
    skip_bad_rows: bool,
    pub read_count: u64,
    /// The number of skipped rows that were invalid, as opposed to irrelevant.
    pub bad_count: u64,
    /// For each reason, the count and the first example.
    pub skipped: BTreeMap<&'static str, (u64, String)>,
    /// Sentences for the operator, printed after the counts.
    pub notes: Vec<String>,
    /// For each table, a sentence on the columns that were used.
    pub found_columns: Vec<String>,
}

impl ImportReport {
    pub fn new(unit: &'static str, skip_bad_rows: bool) -> Self {
        Self {
            unit,
            skip_bad_rows,
            read_count: 0,
            bad_count: 0,
            skipped: BTreeMap::new(),
            notes: Vec::new(),
            found_columns: Vec::new(),
        }
    }

    pub fn skip(&mut self, reason: &'static str, row_count: u64, example: impl FnOnce() -> String) {
        self.skipped.entry(reason).or_insert_with(|| (0, example())).0 += row_count;
    }

    /// Counts `bad` as skipped if it is expected or `skip_bad_rows` is set. Otherwise fails with its cause and
    /// `location`.
    pub fn handle_bad_row(&mut self, location: fmt::Arguments, bad: BadRow) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.skip_bad_rows || bad.is_expected,
            "{location}: {}. Nothing was applied; ⟨skip_bad_rows⟩ passes over such rows",
            bad.cause
        );
        self.bad_count += u64::from(!bad.is_expected);
        self.skip(bad.kind, 1, || format!("{location}: {}", bad.cause));
        Ok(())
    }

    pub fn ensure_not_empty(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.read_count > 0, "there is a header, but no {} below it", self.unit);
        anyhow::ensure!(self.used_count() > 0, "every {} was set aside, for the reasons above", self.unit);
        Ok(())
    }

    pub fn used_count(&self) -> u64 {
        self.read_count - self.skipped.values().map(|(row_count, _)| row_count).sum::<u64>()
    }
}

impl fmt::Display for ImportReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used_count = self.used_count();
        write!(
            formatter,
            "Read {}: {} used, {} set aside.",
            pluralize(self.read_count, self.unit),
            format_number(used_count),
            format_number(self.read_count - used_count)
        )?;
        let mut reasons: Vec<_> = self.skipped.iter().collect();
        reasons.sort_by_key(|(_, (row_count, _))| std::cmp::Reverse(row_count));
        for (reason, (row_count, example)) in reasons {
            write!(formatter, "\n{:>12}  {reason}\n{:14}first: {example}", format_number(row_count), "")?;
        }
        self.notes.iter().try_for_each(|note| write!(formatter, "\n{note}"))
    }
}

/// Quotes file content for a message, truncated and with control characters replaced.
pub fn quote(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    let truncated: String = text.chars().take(MAX_CHARS).map(|c| if c.is_control() { '·' } else { c }).collect();
    format!("`{truncated}{}`", if text.chars().nth(MAX_CHARS).is_some() { "…" } else { "" })
}
