//! Matches the requested columns against a file's headings.

use std::borrow::Cow;

use anyhow::bail;

use super::RowFilter;
use crate::import::ImportOption;
use crate::import::report::quote;

pub const DOCUMENT_NAMES: [&str; 6] = ["documentid", "document", "docid", "recordid", "itemid", "biblionumber"];

pub struct ColumnSpec<'a> {
    /// The default headings of this column, in order of preference, lowercased and without punctuation.
    pub names: &'a [&'a str],
    /// The heading that the operator specified instead, and the option for doing so.
    pub explicit_name: Option<&'a str>,
    pub option: Option<ImportOption>,
    pub kind: ColumnKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    /// A required id, with its name in error messages.
    Id(&'static str),
    /// A required column of ids, whose empty cells are expected.
    SparseId(&'static str),
    OptionalId(&'static str),
    /// A required page URL. It can be longer than an id.
    Address,
    Text,
    /// Text that may have several values.
    MultiText,
}

pub fn normalize_heading(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl ColumnSpec<'_> {
    fn is_required(&self) -> bool {
        self.explicit_name.is_some()
            || matches!(self.kind, ColumnKind::Id(_) | ColumnKind::SparseId(_) | ColumnKind::Address)
    }

    /// Returns the positions in `headings` of the most preferred name that occurs.
    fn positions(&self, headings: &[String]) -> Vec<usize> {
        // DSpace gives a field one column for each language, such as `dc.title[en]`.
        let in_any_language = self.kind == ColumnKind::MultiText
            && self.explicit_name.is_none_or(|explicit_name| !explicit_name.contains('['));
        let name_in = |heading: &str| match heading.rsplit_once('[') {
            Some((field, _)) if in_any_language && !field.is_empty() => normalize_heading(field),
            _ => normalize_heading(heading),
        };
        let names = self.explicit_name.map_or_else(
            || self.names.iter().map(|&name| name.into()).collect(),
            |explicit_name| vec![normalize_heading(explicit_name)],
        );
        let positions = |name: String| {
            (0..headings.len()).filter(|&position| name_in(&headings[position]) == name).collect::<Vec<_>>()
        };
        names.into_iter().map(positions).find(|positions| !positions.is_empty()).unwrap_or_default()
    }
}

/// The position of each requested column in a row.
pub struct ColumnPositions<const N: usize> {
    pub first: [Option<usize>; N],
    /// The columns that occur more than once, each with all its positions.
    pub repeated: Vec<(usize, Vec<usize>)>,
    ignored: Vec<usize>,
    /// The index of a filter, and the position of a column that it applies to. A required one may have none.
    filtered: Vec<(usize, Option<usize>)>,
    headings: Vec<String>,
}

impl<const N: usize> ColumnPositions<N> {
    /// Returns `None` unless `headings` include every required column, and at least two columns.
    pub fn locate(
        columns: &[ColumnSpec; N],
        filters: &[RowFilter],
        headings: &[String],
    ) -> anyhow::Result<Option<Self>> {
        let positions = columns.each_ref().map(|column| column.positions(headings));
        let complete =
            columns.iter().zip(&positions).all(|(column, positions)| !column.is_required() || !positions.is_empty());
        if !complete || positions.iter().filter(|positions| !positions.is_empty()).count() < 2 {
            return Ok(None);
        }
        for (column, positions) in columns.iter().zip(&positions) {
            let duplicates = positions
                .iter()
                .filter(|&&position| column.kind != ColumnKind::MultiText || !headings[position].contains('['));
            if duplicates.count() > 1 {
                bail!("two columns are called {}, and only one can be meant", quote(&headings[positions[0]]));
            }
        }
        let first = positions.each_ref().map(|positions| positions.first().copied());
        let is_ignored = |position: &usize| !positions.iter().flatten().any(|used| used == position);
        let ignored = (0..headings.len()).filter(is_ignored).collect();
        let repeated = positions.into_iter().enumerate().filter(|(_, positions)| positions.len() > 1).collect();
        let mut filtered = Vec::new();
        for (index, filter) in filters.iter().enumerate() {
            let position = headings.iter().position(|heading| filter.headings.contains(&normalize_heading(heading)));
            filtered.extend((filter.is_required || position.is_some()).then_some((index, position)));
        }
        Ok(Some(Self { first, repeated, ignored, filtered, headings: headings.into() }))
    }

    /// Returns a required filter whose column the table lacks.
    pub fn find_missing_filter<'f>(&self, filters: &'f [RowFilter]) -> Option<&'f RowFilter> {
        self.filtered.iter().find(|(_, position)| position.is_none()).map(|&(index, _)| &filters[index])
    }

    #[inline]
    pub fn bind_row<'a, 'v>(&'a self, value: &'a dyn Fn(usize) -> Option<Cow<'v, str>>) -> TableRow<'a, 'v> {
        TableRow {
            positions: &self.first,
            ignored: &self.ignored,
            filtered: &self.filtered,
            headings: &self.headings,
            value,
        }
    }
}

/// A whole row, including the columns that were not requested.
pub struct TableRow<'a, 'v> {
    positions: &'a [Option<usize>],
    ignored: &'a [usize],
    filtered: &'a [(usize, Option<usize>)],
    headings: &'a [String],
    value: &'a dyn Fn(usize) -> Option<Cow<'v, str>>,
}

impl TableRow<'_, '_> {
    /// Whether the file has the requested column with index `column`.
    pub fn has_column(&self, column: usize) -> bool {
        self.positions[column].is_some()
    }

    /// Returns the heading under which the file has the requested column with index `column`.
    pub fn heading_of(&self, column: usize) -> Option<&str> {
        self.positions[column].map(|position| self.headings[position].as_str())
    }

    /// Returns the first of `filters` that rejects this row, and the heading of its column.
    #[inline]
    pub(super) fn find_rejecting_filter<'f>(&'f self, filters: &'f [RowFilter]) -> Option<(&'f RowFilter, &'f str)> {
        self.filtered.iter().find_map(|&(index, position)| {
            let (filter, value) = (&filters[index], position.and_then(self.value).unwrap_or_default());
            let heading = position.map_or(&filter.headings[0], |position| &self.headings[position]);
            (!(filter.accepts)(&value)).then_some((filter, heading.as_str()))
        })
    }

    /// Lists the headings that match `columns`, each with its meaning unless the heading says that.
    pub(super) fn describe_columns(&self, columns: &[ColumnSpec]) -> String {
        let describe = |(index, column): (usize, &ColumnSpec)| {
            let heading = self.heading_of(index)?;
            let meaning =
                column.option.map(|option| option.name().trim_end_matches("_column")).or(column.names.first().copied());
            let meaning = meaning.filter(|meaning| !normalize_heading(heading).starts_with(meaning));
            Some(meaning.map_or_else(|| quote(heading), |meaning| format!("{} as {meaning}", quote(heading))))
        };
        columns.iter().enumerate().filter_map(describe).collect::<Vec<_>>().join(", ")
    }

    pub fn headings(&self) -> &[String] {
        self.headings
    }

    /// Returns the headings that match no requested column.
    pub fn list_ignored_headings(&self) -> impl Iterator<Item = &str> {
        self.ignored.iter().map(|&position| self.headings[position].as_str())
    }

    /// Calls `visit` with each heading and its value.
    pub fn for_each_cell(&self, mut visit: impl FnMut(&str, &str)) {
        for (position, heading) in self.headings.iter().enumerate() {
            (self.value)(position).into_iter().for_each(|value| visit(heading, &value));
        }
    }
}

pub fn describe_mismatch(columns: &[ColumnSpec], headings: &[String]) -> String {
    let describe = |column: &ColumnSpec| match (column.explicit_name.zip(column.option), column.kind) {
        (Some((explicit_name, option)), _) => format!("{} (given to {option})", quote(explicit_name)),
        (None, kind) => {
            let name = if let ColumnKind::Id(name) | ColumnKind::SparseId(name) = kind {
                name
            } else {
                "a column of page addresses"
            };
            column.option.map_or(name.into(), |option| format!("{name} ({option} names another)"))
        }
    };
    let missing: Vec<_> = columns
        .iter()
        .filter(|column| column.is_required() && column.positions(headings).is_empty())
        .map(describe)
        .collect();
    let found = quote(&headings.join(", "));
    if missing.is_empty() {
        format!("{found} has an id but nothing known beside it")
    } else {
        format!("{found} lacks {}", missing.join(" and "))
    }
}
