//! Selects the rows of a table by the values of their cells.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use super::normalize_heading;
use crate::catalog::tokenizer::fold_text;

/// Applies to the first column that has one of `headings`.
#[derive(Clone)]
pub struct RowFilter {
    pub(super) headings: Vec<String>,
    /// The operator named the column, so a table without it is an error.
    pub(super) is_required: bool,
    /// The heading under which rejected rows are counted.
    pub(super) reason: &'static str,
    pub(super) accepts: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl RowFilter {
    pub fn new(
        headings: &[&str],
        reason: &'static str,
        accepts: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let headings = headings.iter().map(|heading| normalize_heading(heading)).collect();
        Self { headings, is_required: false, reason, accepts: Arc::new(accepts) }
    }

    /// Returns a filter for each column of `conditions`. A cell must equal one of that column's accepted values, if it
    /// has any, and none of its rejected ones. Case and accents are ignored.
    pub fn from_conditions(conditions: &[RowCondition]) -> Vec<Self> {
        let mut by_column = BTreeMap::<String, [Vec<_>; 2]>::new();
        for RowCondition { column, is_negated, value } in conditions {
            by_column.entry(normalize_heading(column)).or_default()[usize::from(*is_negated)].push(fold_text(value));
        }
        let to_filter = |(column, [accepted, rejected]): (String, [Vec<_>; 2])| {
            let accepts = move |cell: &str| {
                let cell = fold_text(cell);
                (accepted.is_empty() || accepted.contains(&cell)) && !rejected.contains(&cell)
            };
            Self { is_required: true, ..Self::new(&[&column], "left out by ⟨where⟩", accepts) }
        };
        by_column.into_iter().map(to_filter).collect()
    }
}

/// `COLUMN=VALUE` or `COLUMN!=VALUE`.
#[derive(Debug, Clone)]
pub struct RowCondition {
    column: String,
    is_negated: bool,
    value: String,
}

impl FromStr for RowCondition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, value) = text.split_once('=').ok_or("write it as COLUMN=VALUE or COLUMN!=VALUE")?;
        Ok(Self { column: column.into(), is_negated: column.ends_with('!'), value: value.trim().into() })
    }
}
