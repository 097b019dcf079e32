//! Recognises the dated rows of people's histories that were imported before.
//!
//! A row's fingerprint covers its document and time, and nothing of its person beyond the contributor bucket. So two
//! people can have equal rows, above all where a file has dates without times of day.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;

use super::times::RowTime;
use super::{SessionKeys, SessionRows};
use crate::base::day::Day;

/// So few people's loans of one day can equal those of others by chance.
const MAX_AMBIGUOUS_PEOPLE: usize = 2;
/// A file's name could be a borrower's, so it has only this many hashes.
const FILE_MARK_COUNT: i32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowFingerprint {
    day: Day,
    fingerprint: i32,
    row: u32,
    session: u32,
}

/// Rows without a time are assigned to [`Day::MIN`].
pub fn day_of(time: RowTime) -> Day {
    time.day().unwrap_or(Day::MIN)
}

/// Splits one day's stored values into the marks of files, which are negative, and the fingerprints of rows.
fn split_stored(imported: &BTreeMap<Day, Vec<i32>>, day: Day) -> (&[i32], &[i32]) {
    imported.get(&day).map_or_default(|stored| stored.split_at(stored.partition_point(|&value| value < 0)))
}

impl SessionRows {
    /// Marks the rows that were imported before, and returns the values to store for the rest. If a fingerprint is
    /// stored twice, two rows can match it.
    pub(super) fn mark_known_rows(
        &mut self,
        keys: &SessionKeys,
        imported: &BTreeMap<Day, Vec<i32>>,
    ) -> Vec<(Day, i32)> {
        let rows = self.compute_fingerprints(keys, imported);
        let is_date_only = |rows: &[RowFingerprint]| rows.iter().all(|entry| self.is_date_only(entry.row as usize));
        let (mut known, mut new) = (vec![false; self.documents.len()], Vec::new());
        let file_mark = -1 - keys.sessions.fingerprint_row("file", &self.file, 0) % FILE_MARK_COUNT;
        for rows in rows.chunk_by(|a, b| a.day == b.day) {
            let (marks, stored) = split_stored(imported, rows[0].day);
            let matches = rows.chunk_by(|a, b| a.fingerprint == b.fingerprint).flat_map(|same| {
                let start = stored.partition_point(|&other| other < same[0].fingerprint);
                same.iter()
                    .zip(&stored[start..])
                    .take_while(|&(entry, &other)| entry.fingerprint == other)
                    .map(|(entry, _)| entry.row)
            });
            // Two branches that lend one title on one day have equal rows. But a second export of the same loans
            // matches most of that day, and another branch does not.
            if 2 * matches.clone().count() > rows.len().min(stored.len()) || !is_date_only(rows) {
                matches.for_each(|row| known[row as usize] = true);
            }
            if is_date_only(rows) && !marks.contains(&file_mark) && has_few_people(rows.iter()) {
                new.push((rows[0].day, file_mark));
            }
        }
        // If only a borrower or two match, and those came from a file of another name or size, they are other people.
        let matched = rows.iter().filter(|entry| known[entry.row as usize]);
        let is_from_other_file = |entry: &RowFingerprint| {
            let (marks, stored) = split_stored(imported, entry.day);
            let is_other = !marks.is_empty() || stored.len() > 2 * rows.len();
            self.is_date_only(entry.row as usize) && is_other && !marks.contains(&file_mark)
        };
        if has_few_people(matched.clone()) && matched.clone().all(is_from_other_file) {
            known.fill(false);
        }
        new.extend(rows.iter().filter(|entry| !known[entry.row as usize]).map(|entry| (entry.day, entry.fingerprint)));
        self.is_imported = known;
        new
    }

    fn is_date_only(&self, row: usize) -> bool {
        self.time_of(row).to_bits().is_multiple_of(86_400)
    }

    /// Returns them sorted.
    fn compute_fingerprints(&self, keys: &SessionKeys, imported: &BTreeMap<Day, Vec<i32>>) -> Vec<RowFingerprint> {
        let compute = |session: u32, row: usize| {
            let (time, id) = (self.time_of(row), self.ids.get(self.documents[row]));
            let (day, hash) = (day_of(time), |prefix: &str| keys.sessions.fingerprint_row(prefix, id, time.to_bits()));
            let get_bucket = || keys.contributors.hash_person(self.session_ids.get(session)).code();
            let fingerprint = if self.is_date_only(row) { hash(&format!("\0{}", get_bucket())) } else { hash("") };
            // Release 0.2 stored fingerprints with the file's prefix, and without the bucket.
            let (_, stored) = split_stored(imported, day);
            let earlier_forms = [&keys.prefix[..], ""].into_iter().filter(|_| !stored.is_empty()).map(hash);
            let found = [fingerprint].into_iter().chain(earlier_forms).find(|form| stored.binary_search(form).is_ok());
            RowFingerprint { day, fingerprint: found.unwrap_or(fingerprint), row: row as u32, session }
        };
        let runs = self.runs.par_iter();
        let mut rows: Vec<_> =
            runs.flat_map_iter(|&(session, run)| self.rows_of(run).map(move |row| compute(session, row))).collect();
        rows.par_sort_unstable();
        rows
    }
}

/// Whether `rows` are of at most [`MAX_AMBIGUOUS_PEOPLE`] people. A person counts once for each day.
fn has_few_people<'a>(mut rows: impl Iterator<Item = &'a RowFingerprint>) -> bool {
    let mut people = HashSet::default();
    rows.all(|entry| {
        people.insert((entry.day, entry.session));
        people.len() <= MAX_AMBIGUOUS_PEOPLE
    })
}
