//! Recognises undated histories that were imported before, by their contents alone.
//!
//! Nothing stored may depend on a borrower's number beyond its contributor bucket. So a history is
//! compared with the stored baskets of the same bucket.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::catalog::DocumentIndex;
use crate::ingest::StoredHistory;
use crate::recommend::UserBucket;

/// Two people can have equal baskets by chance. So matches count only if this share of the file's
/// baskets are stored already, or this share of the stored baskets are in the file.
const MIN_MATCHED_SHARE: f64 = 0.9;
/// The second condition needs this many matches of several documents, since single documents match too easily.
const MIN_MATCHED_COUNT: usize = 3;
/// Bounds the search under a document that many stored baskets hold.
const MAX_CANDIDATES_PER_DOCUMENT: usize = 64;
/// Bounds the search for one history whose candidates are all taken.
const MAX_REASSIGNMENTS: usize = 32;

/// A person's basket in the file being imported.
pub struct NewHistory {
    pub contributor: UserBucket,
    /// Its documents that the catalogue knows, sorted by their numbers there.
    pub known_documents: Vec<DocumentIndex>,
    pub has_unknown_documents: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HistoryMatch {
    None,
    Equal,
    /// It has grown from the stored basket with this key, as in a cumulative export.
    Extends(i64),
}

/// Returns a match for each of `new`. No stored basket is matched twice.
pub fn match_histories(new: &[NewHistory], stored: &[StoredHistory]) -> Vec<HistoryMatch> {
    let (mut matches, mut is_claimed) = (vec![HistoryMatch::None; new.len()], vec![false; stored.len()]);
    let mut by_contents = HashMap::<_, Vec<usize>>::default();
    for (index, history) in stored.iter().enumerate() {
        by_contents.entry((history.contributor, &history.documents[..])).or_default().push(index);
    }
    for (history, found) in new.iter().zip(&mut matches).filter(|(history, _)| !history.has_unknown_documents) {
        if let Some(index) =
            by_contents.get_mut(&(history.contributor, &history.known_documents[..])).and_then(Vec::pop)
        {
            (*found, is_claimed[index]) = (HistoryMatch::Equal, true);
        }
    }
    let equal_count = matches.iter().filter(|&&found| found == HistoryMatch::Equal).count();
    let equal_matches = matches.clone();
    match_supersets(new, stored, &mut matches, &mut is_claimed);

    let with_pairs = stored.iter().zip(is_claimed).filter(|(history, _)| history.documents.len() > 1);
    let (stored_count, matched_count) =
        (with_pairs.clone().count(), with_pairs.filter(|&(_, claimed)| claimed).count());
    if matched_count >= MIN_MATCHED_COUNT && matched_count as f64 >= MIN_MATCHED_SHARE * stored_count as f64 {
        matches
    } else if equal_count as f64 >= MIN_MATCHED_SHARE * new.len() as f64 {
        equal_matches
    } else {
        vec![HistoryMatch::None; new.len()]
    }
}

/// Matches as many unmatched histories as possible with unclaimed stored baskets that they contain.
fn match_supersets(
    new: &[NewHistory],
    stored: &[StoredHistory],
    matches: &mut [HistoryMatch],
    is_claimed: &mut [bool],
) {
    let mut frequencies = HashMap::<DocumentIndex, u32>::default();
    stored
        .iter()
        .flat_map(|history| &history.documents)
        .for_each(|&document| *frequencies.entry(document).or_default() += 1);
    let mut by_rarest_document = HashMap::<_, Vec<usize>>::default();
    for (index, history) in stored.iter().enumerate().filter(|&(index, _)| !is_claimed[index]) {
        let rarest = history.documents.iter().copied().min_by_key(|document| frequencies[document]);
        by_rarest_document.entry((history.contributor, rarest)).or_default().push(index);
    }
    let find_subsets = |history: &NewHistory| {
        let indexes = history
            .known_documents
            .iter()
            .filter_map(|&document| by_rarest_document.get(&(history.contributor, Some(document))));
        let mut subsets: Vec<usize> =
            indexes.flat_map(|indexes| indexes.iter().copied().take(MAX_CANDIDATES_PER_DOCUMENT)).collect();
        subsets.retain(|&index| {
            stored[index].documents.iter().all(|document| history.known_documents.binary_search(document).is_ok())
        });
        subsets.sort_by_key(|&index| Reverse(stored[index].documents.len()));
        subsets
    };
    let candidates: Vec<_> = new
        .iter()
        .zip(&*matches)
        .map(|(history, &found)| if found == HistoryMatch::None { find_subsets(history) } else { Vec::new() })
        .collect();
    let mut owners = vec![None; stored.len()];
    for new_index in 0..new.len() {
        find_augmenting_path(new_index, &candidates, &mut owners, &mut Vec::new());
    }
    for (stored_index, new_index) in owners.into_iter().enumerate().filter_map(|(index, owner)| Some((index, owner?))) {
        (matches[new_index], is_claimed[stored_index]) = (HistoryMatch::Extends(stored[stored_index].key), true);
    }
}

/// One step of Kuhn's bipartite matching: assigns a candidate to `new_index`, reassigning earlier owners if necessary.
fn find_augmenting_path(
    new_index: usize,
    candidates: &[Vec<usize>],
    owners: &mut [Option<usize>],
    visited: &mut Vec<usize>,
) -> bool {
    let free = candidates[new_index].iter().copied().find(|&index| owners[index].is_none());
    let found = free.or_else(|| {
        candidates[new_index].iter().copied().find(|&index| {
            if visited.len() >= MAX_REASSIGNMENTS || visited.contains(&index) {
                return false;
            }
            visited.push(index);
            owners[index].is_some_and(|owner| find_augmenting_path(owner, candidates, owners, visited))
        })
    });
    found.inspect(|&index| owners[index] = Some(new_index)).is_some()
}
