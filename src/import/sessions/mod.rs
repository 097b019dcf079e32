//! Reads files of sessions or of loans into baskets.

mod columns;
mod fingerprints;
mod identity;
mod prepare;
mod record_ids;
mod times;
mod undated;

use std::sync::mpsc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
pub use columns::UsageKind;
use columns::{DOCUMENT_INDEX, TIME_INDEX, is_pseudo_borrower};
pub use identity::SessionIdKind;
pub use prepare::{PreparedImport, SessionKeys, StoredState};
use rayon::prelude::*;
pub use record_ids::RecordIdOptions;
use record_ids::{RecordIdResolver, UNKNOWN_ITEM};
pub(super) use times::{RowTime, TimeColumn};

use super::log::RecordUrlMatcher;
use super::report::quote;
use super::{BadRow, ImportReport, Input, TableOptions, dates, table};
use crate::base::csv_escape::parse_basket_name;
use crate::base::day::Day;
use crate::base::format::pluralize;
use crate::base::strings::{Interner, StringTable};
use crate::catalog::{DocumentIds, DocumentIndex};
use crate::ingest::ContributorHasher;
use crate::recommend::{Attribution, Baskets, UserBucket};

const SHARED_BORROWER: &str = "of an account that is no single borrower";
/// A borrower with more loans than this, and with more than a tenth of a file's, is such an account.
const MAX_PERSONAL_LOANS: usize = 500;
/// The number of rows per batch sent to the interning thread.
const BATCH_ROWS: u32 = 4_096;

#[derive(Default)]
struct IdBatch {
    /// One for each row.
    documents: StringTable,
    /// The session id of each run, and its visitor if the file has that column.
    runs: StringTable,
    visitors: StringTable,
}

/// The options for reading a sessions file. A column that is not named is found by its default headings.
#[derive(Debug, Clone, Default)]
pub struct SessionLayout {
    pub kind: UsageKind,
    pub session_column: Option<String>,
    pub document_column: Option<String>,
    pub time_column: Option<String>,
    /// The time-of-day column, if it is separate from the date.
    pub clock_column: Option<String>,
    pub date_format: Option<dates::DateFormat>,
    /// Each session is a user's whole history, to be split at gaps longer than this.
    pub idle: Option<Duration>,
    /// What the session column identifies. Unless given, its heading decides.
    pub subject: Option<SessionIdKind>,
    /// The document column contains page URLs, from which this extracts the ids.
    pub record_urls: Option<RecordUrlMatcher>,
    pub record_ids: RecordIdOptions,
    /// Later times, in Unix seconds, are rejected.
    pub max_time: Option<u32>,
}

/// The rows of one file.
#[derive(Debug)]
pub struct SessionRows {
    pub ids: DocumentIds,
    file: String,
    session_ids: StringTable,
    idle: Option<Duration>,
    kind: UsageKind,
    subject: SessionIdKind,
    /// The visitor of each session, if the file names them.
    visitors: StringTable,
    /// Indexed by row. `times` may be shorter, if the remaining rows have no time.
    documents: Vec<DocumentIndex>,
    times: Vec<RowTime>,
    /// The session index and run index of each run, sorted, and the first row of each run.
    runs: Vec<(u32, u32)>,
    run_starts: Vec<u32>,
    /// For each row, whether it was imported before. Empty if none was.
    is_imported: Vec<bool>,
}

/// A time and a document.
type TimedView = (RowTime, DocumentIndex);

impl SessionRows {
    pub fn read(
        input: Input,
        options: &TableOptions,
        layout: &SessionLayout,
        report: &mut ImportReport,
    ) -> anyhow::Result<Self> {
        let file = input.name.clone();
        let clock_heading = layout.derive_clock_heading();
        let default_headings = layout.list_default_headings(clock_heading.as_deref());
        let columns = layout.list_columns(&default_headings);
        let options =
            TableOptions { filters: [layout.kind.list_filters(), options.filters.clone()].concat(), ..*options };
        let count_unknown_items =
            |report: &ImportReport| report.skipped.get(UNKNOWN_ITEM).map_or(0, |(count, _)| *count);
        let earlier_unknown_count = count_unknown_items(report);

        // A run is a sequence of consecutive rows of one session. Most files have one per session.
        let (mut run_starts, mut row_count, mut times) = (Vec::new(), 0, TimeColumn::new(layout));
        let (mut untimed_headings, mut resolver) = (None, None);
        // Interning takes as long as parsing, so it runs on a separate thread.
        let (ids, documents, session_ids, run_names, visitors) = std::thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel::<IdBatch>(8);
            let interning = scope.spawn(|| {
                let (mut ids, mut documents, mut session_ids, mut run_names) =
                    <(Interner<DocumentIndex>, Vec<_>, Interner, Vec<_>)>::default();
                let mut visitors = StringTable::default();
                for batch in batches {
                    ids.intern_all(&batch.documents, |index| documents.push(index));
                    session_ids.intern_all(&batch.runs, |index| run_names.push(index));
                    for (&session, visitor) in
                        run_names[run_names.len() - batch.runs.len()..].iter().zip(batch.visitors.iter())
                    {
                        if session as usize == visitors.len() {
                            visitors.push(visitor);
                        }
                    }
                }
                (ids.into_strings(), documents, session_ids.into_strings(), run_names, visitors)
            });
            let mut batch = IdBatch::default();
            table::read_rows(input, &options, &columns, report, |[session, document, date, clock, visitor], row| {
                if row_count == 0 && !row.has_column(TIME_INDEX) {
                    untimed_headings = Some(row.headings().join(", "));
                }
                if layout.kind == UsageKind::Loans && is_pseudo_borrower(session) {
                    return Err(BadRow::expected(SHARED_BORROWER, quote(session)));
                }
                let heading = || row.heading_of(DOCUMENT_INDEX).unwrap_or_default();
                let resolver = resolver.get_or_insert_with(|| RecordIdResolver::new(layout, heading()));
                // The error is the whole file's, and is returned below.
                let Ok(resolver) = resolver else { return Ok(()) };
                let document = &*resolver.resolve(document, || parse_basket_name(session).is_some())?;
                times.push(row_count as usize, date, clock)?;
                if batch.runs.last() != Some(session) {
                    batch.runs.push(session);
                    if row.has_column(columns.len() - 1) {
                        batch.visitors.push(visitor);
                    }
                    run_starts.push(row_count);
                }
                row_count += 1;
                if batch.documents.push(document) == BATCH_ROWS - 1 {
                    _ = sender.send(std::mem::take(&mut batch));
                }
                Ok(())
            })?;
            _ = sender.send(batch);
            drop(sender);
            anyhow::Ok(interning.join().expect("interning does not panic"))
        })?;
        run_starts.push(row_count);
        resolver.transpose().map_err(|cause| anyhow!("{file}: {cause}"))?;
        let times = times.finish().map_err(|cause| anyhow!("{file}: {cause}"))?;
        let unknown_count = count_unknown_items(report) - earlier_unknown_count;
        ensure!(
            unknown_count <= 9 * u64::from(row_count),
            "{file}: ⟨items⟩ lacks the copies of {}, and has those of {row_count}. The first is at {}. \
             Nothing was applied. Check that both files are of one system, and that the export includes its copies",
            pluralize(unknown_count, "row"),
            report.skipped.get(UNKNOWN_ITEM).map_or("", |(_, example)| example),
        );

        report.notes.extend(untimed_headings.map(|headings| {
            format!(
                "{file} has no time column, so its rows are undated. Its columns are {}; ⟨time_column⟩ names one.",
                quote(&headings)
            )
        }));

        let mut runs: Vec<(u32, u32)> = run_names.iter().copied().zip(0..).collect();
        if !run_names.is_sorted() {
            runs.par_sort_unstable();
        }
        let by_heading =
            || layout.session_column.as_deref().map_or(SessionIdKind::Session, SessionIdKind::from_heading);
        let subject = if layout.idle.is_some() || layout.kind == UsageKind::Loans {
            SessionIdKind::Person
        } else {
            layout.subject.unwrap_or_else(by_heading)
        };
        let mut rows = Self {
            ids,
            file,
            session_ids,
            idle: layout.idle,
            kind: layout.kind,
            subject,
            visitors,
            documents,
            times,
            runs,
            run_starts,
            is_imported: Vec::new(),
        };
        if layout.kind == UsageKind::Loans {
            rows.remove_shared_accounts(report);
        }
        Ok(rows)
    }

    /// Removes accounts such as the one to which Koha moves the loans that it anonymises.
    fn remove_shared_accounts(&mut self, report: &mut ImportReport) {
        let mut loan_counts = vec![0; self.session_ids.len()];
        self.runs.iter().for_each(|&(session, run)| loan_counts[session as usize] += self.rows_of(run).len());
        let max_count = MAX_PERSONAL_LOANS.max(self.documents.len() / 10);
        for &count in loan_counts.iter().filter(|&&count| count > max_count) {
            report.skip(SHARED_BORROWER, count as u64, || {
                format!("{}: one account has {}", self.file, pluralize(count, "loan"))
            });
        }
        self.runs.retain(|&(session, _)| loan_counts[session as usize] <= max_count);
    }

    fn rows_of(&self, run: u32) -> std::ops::Range<usize> {
        self.run_starts[run as usize] as usize..self.run_starts[run as usize + 1] as usize
    }

    /// Returns the bucket of the visitor that the file names for `session`.
    fn find_visitor_bucket(&self, session: u32, contributors: &ContributorHasher) -> Option<UserBucket> {
        let visitor = ((session as usize) < self.visitors.len()).then(|| self.visitors.get(session));
        visitor.filter(|visitor| !visitor.is_empty()).map(|visitor| contributors.hash_person(visitor))
    }

    fn time_of(&self, row: usize) -> RowTime {
        self.times.get(row).copied().unwrap_or(RowTime::NONE)
    }

    /// Calls `visit` with each session's index and its views in time order. Sessions come in order of first appearance.
    fn for_each_session(&self, mut visit: impl FnMut(u32, &[TimedView])) {
        let mut views = Vec::new();
        for runs in self.runs.chunk_by(|a, b| a.0 == b.0) {
            views.clear();
            for &(_, run) in runs {
                views.extend(
                    self.rows_of(run)
                        .filter(|&row| self.is_imported.get(row) != Some(&true))
                        .map(|row| (self.time_of(row), self.documents[row])),
                );
            }
            if !self.times.is_empty() {
                views.sort_unstable();
            }
            views
                .chunk_by(|a, b| {
                    self.idle.is_none_or(|idle| u64::from(b.0.to_bits() - a.0.to_bits()) <= idle.as_secs())
                })
                .for_each(|views| visit(runs[0].0, views));
        }
    }

    /// Returns the ids and baskets for offline use, ordered by session start, or else in file order.
    pub fn into_baskets(self) -> (DocumentIds, Baskets<DocumentIndex>, Vec<Option<Day>>) {
        // Nothing is stored, so the key need not be secret.
        let contributors = ContributorHasher::new(&String::new().into(), "");
        let (mut baskets, mut starts, mut documents) =
            (Baskets::with_capacity(self.session_ids.len(), self.documents.len()), Vec::new(), Vec::new());
        self.for_each_session(|session, views| {
            let name = self.session_ids.get(session);
            let contributor = if self.idle.is_some() {
                Some(contributors.hash_person(name))
            } else {
                parse_exported_attribution(name)
                    .and_then(Attribution::capped)
                    .or_else(|| self.find_visitor_bucket(session, &contributors))
            };
            documents.clear();
            documents.extend(views.iter().map(|&(_, document)| document));
            let position = baskets.push_with_contributor(contributor, &documents);
            starts.extend((!self.times.is_empty()).then(|| (views[0].0, position, views[views.len() - 1].0)));
        });
        if !starts.is_sorted() {
            starts.sort_unstable();
            baskets = baskets.select(starts.iter().map(|&(_, position, _)| position));
        }
        let to_day = |(first, _, last): (RowTime, _, RowTime)| first.day()?.if_within_week_of(last.day()?);
        (self.ids, baskets, starts.into_iter().map(to_day).collect())
    }
}

fn parse_exported_attribution(session_id: &str) -> Option<Attribution> {
    Attribution::from_code(parse_basket_name(session_id)?.1?)
}
