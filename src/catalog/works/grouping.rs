//! Groups a catalogue's records into works, look-alikes and series.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::identity::{Feature, Identity, TitleSource, find_explicit_work};
use super::matching::{Matches, list_isbns};
use super::{Editions, GroupingFacts, MatchRule, WorkGrouping, WorkGroups, series};
use crate::base::index_vec::{Idx, IndexVec};
use crate::catalog::{DocumentIds, DocumentIndex, Field, RecordTable, WorkIndex};

/// A subtitle that this many authors use can be a genre, such as "roman".
const MIN_GENRE_AUTHORS: usize = 10;

/// Groups `records`, and orders each work's editions by `views`. Without `joins_editions`, every record is a work of
/// its own. If `records` are only a part of a catalogue, `facts` must be those of the whole. The result is independent
/// of the documents' indexes.
pub fn group_records(
    records: &RecordTable,
    ids: &DocumentIds,
    views: &IndexVec<DocumentIndex, u32>,
    joins_editions: bool,
    facts: Option<GroupingFacts>,
) -> WorkGrouping {
    let documents = (0..records.fields.len()).into_par_iter().map(DocumentIndex::new);
    let unmerged = documents.filter(|&document| records.visibility.successor(document) == document);
    let extract = |document| Identity::extract_all(document, records.fields_of(document));
    // Kept in each thread's chunks, since concatenating them would double the memory.
    let mut chunks = unmerged.clone().flat_map_iter(extract).collect_vec_list();
    let mut by_name: Vec<_> = chunks.iter_mut().flatten().map(|identity| (identity.name, identity)).collect();
    by_name.par_sort_unstable_by_key(|&(name, _)| name);
    let facts = facts.unwrap_or_else(|| GroupingFacts {
        genre_subtitles: find_genre_subtitles(&by_name),
        publisher_series: series::find_publisher_series(by_name.par_iter().map(|(_, identity)| &**identity)),
    });
    by_name.par_iter_mut().for_each(|(_, identity)| {
        if find_possible_genre(identity).is_some_and(|subtitle| facts.genre_subtitles.contains(&subtitle)) {
            identity.description = identity.subtitle.take();
        }
    });
    let by_name: Vec<&Identity> = by_name.into_iter().map(|(_, identity)| &*identity).collect();
    let homonyms: Vec<&[&Identity]> =
        by_name.par_chunk_by(|a, b| a.name == b.name).filter(|block| block.len() > 1).collect();
    let titles: Vec<&Identity> =
        by_name.par_iter().copied().filter(|identity| identity.source == TitleSource::Title).collect();

    let add_homonyms = |mut matches: Matches, block: &&[&Identity]| {
        matches.add_homonyms(block, records);
        matches
    };
    let (mut matches, isbn_variants) = rayon::join(
        || homonyms.par_iter().fold(Matches::default, add_homonyms).reduce(Matches::default, Matches::merge),
        || match_isbn_variants(&titles, records),
    );
    let get_work = |document| Some((find_explicit_work(records.fields_of(document))?, document));
    let mut by_work: Vec<_> = unmerged.filter_map(get_work).collect();
    by_work.par_sort_unstable();
    let same_work = by_work.array_windows().filter(|[a, b]| a.0 == b.0);
    matches.editions.extend(same_work.map(|[a, b]| ([a.1, b.1], MatchRule::Work)));

    let mut sets = UnionFind(DocumentIndex::range(records.fields.len()).collect());
    matches.editions.iter().for_each(|&(pair, _)| sets.union(pair));
    let editions =
        if joins_editions { collect_editions(&matches, &mut sets, records, ids, views) } else { Editions::default() };
    matches.look_alikes.iter().chain(&isbn_variants.look_alikes).for_each(|&pair| sets.union(pair));

    let (series, (look_alikes, homonyms)) = rayon::join(
        || series::order_series(&titles, &facts.publisher_series, &editions, ids),
        || (collect_look_alikes(sets, &editions, ids), collect_homonyms(&homonyms, &editions, ids)),
    );
    WorkGrouping { editions, look_alikes, homonyms, series, facts }
}

fn find_possible_genre(identity: &Identity) -> Option<u32> {
    identity.subtitle.filter(|_| identity.derivation.is_none() && identity.description.is_none())
}

/// Returns the subtitles that many authors use. A companion's subtitle is also common, but the record that it
/// accompanies is then usually in the catalogue too.
fn find_genre_subtitles(by_name: &[(u64, &mut Identity)]) -> BTreeSet<u32> {
    let mut uses: Vec<(u32, Option<u64>, bool)> = by_name
        .par_chunk_by(|a, b| a.0 == b.0)
        .flat_map_iter(|block| {
            let to_use = |(_, identity): &(u64, &mut Identity)| {
                Some((find_possible_genre(identity)?, Feature::Surname.value(identity), block.len() > 1))
            };
            block.iter().filter_map(to_use)
        })
        .collect();
    uses.par_sort_unstable();
    let is_genre = |uses: &&[(u32, Option<u64>, bool)]| {
        let with_homonym_count = uses.iter().filter(|(.., has_homonym)| *has_homonym).count();
        uses.chunk_by(|a, b| a.1 == b.1).count() >= MIN_GENRE_AUTHORS && 3 * with_homonym_count < uses.len()
    };
    uses.chunk_by(|a, b| a.0 == b.0).filter(is_genre).map(|uses| uses[0].0).collect()
}

fn match_isbn_variants(titles: &[&Identity], records: &RecordTable) -> Matches {
    let mut by_isbn: Vec<_> = titles.par_iter().flat_map_iter(|identity| list_isbns(identity, records)).collect();
    by_isbn.par_sort_unstable_by_key(|&(isbn, identity)| (isbn, identity.document));
    by_isbn.dedup_by_key(|&mut (isbn, identity)| (isbn, identity.document));
    let mut matches = Matches::default();
    for same_isbn in by_isbn.chunk_by(|a, b| a.0 == b.0).filter(|same_isbn| same_isbn.len() > 1) {
        matches.add_isbn_variants(&mut same_isbn.iter().map(|&(_, identity)| identity).collect::<Vec<_>>());
    }
    matches
}

fn collect_editions(
    matches: &Matches,
    sets: &mut UnionFind,
    records: &RecordTable,
    ids: &DocumentIds,
    views: &IndexVec<DocumentIndex, u32>,
) -> Editions {
    let mut rules = IndexVec::filled(records.fields.len(), None);
    for (document, rule) in matches.editions.iter().flat_map(|&(pair, rule)| pair.map(|document| (document, rule))) {
        rules[document] = Some(rules[document].map_or(rule, |first: MatchRule| first.min(rule)));
    }
    let joined = rules.iter_enumerated().filter_map(|(document, &rule)| Some((document, rule?)));
    let mut members: Vec<_> = joined.map(|(document, rule)| (sets.find_root(document), document, rule)).collect();
    members.par_sort_unstable();
    let to_group = |members: &[(DocumentIndex, DocumentIndex, MatchRule)]| {
        let mut group: Box<[_]> = members.iter().map(|&(_, document, rule)| (document, rule)).collect();
        // Editions with equal views are ordered by year, latest first.
        let get_year = |document| records.fields_of(document).get(Field::Year);
        group.sort_by_cached_key(|&(document, _)| {
            (Reverse((views.get(document), get_year(document))), ids.get(document))
        });
        let representative = group.iter().map(|&(document, _)| document).min_by_key(|&document| ids.get(document));
        (WorkIndex::from_representative(representative.expect("a group has members")), group)
    };
    let mut editions = Editions::default();
    for (work, group) in members.par_chunk_by(|a, b| a.0 == b.0).map(to_group).collect::<Vec<_>>() {
        editions.add(work, group);
    }
    editions
}

fn collect_look_alikes(mut sets: UnionFind, editions: &Editions, ids: &DocumentIds) -> WorkGroups<()> {
    let mut members = Vec::new();
    for document in DocumentIndex::range(sets.0.len()) {
        let root = sets.find_root(document);
        let (root_work, work) = (editions.work_of(root), editions.work_of(document));
        members.extend((work != root_work).then_some([(root, root_work), (root, work)]).into_iter().flatten());
    }
    members.sort_unstable();
    members.dedup();
    let mut groups = WorkGroups::default();
    for members in members.chunk_by_mut(|a, b| a.0 == b.0) {
        members.sort_unstable_by_key(|&(_, work)| ids.get(work.representative()));
        groups.add(&members.iter().map(|&(_, work)| (work, ())).collect::<Vec<_>>());
    }
    groups
}

/// Each group is ordered by author, so that a work's neighbours in it are its closest homonyms.
fn collect_homonyms(blocks: &[&[&Identity]], editions: &Editions, ids: &DocumentIds) -> WorkGroups<()> {
    let to_group = |block: &&[&Identity]| {
        let to_member = |identity: &&Identity| {
            let work = editions.work_of(identity.document);
            let is_member = identity.source == TitleSource::Title && work.representative() == identity.document;
            is_member.then(|| (Feature::Surname.value(identity), work))
        };
        let mut members: Vec<_> = block.iter().filter_map(to_member).collect();
        members.par_sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| ids.get(a.1.representative()).cmp(ids.get(b.1.representative())))
        });
        members.into_iter().map(|(_, work)| (work, ())).collect::<Vec<_>>()
    };
    let mut groups = WorkGroups::default();
    blocks.par_iter().map(to_group).collect::<Vec<_>>().iter().for_each(|members| groups.add(members));
    groups
}

/// Disjoint sets of documents, with path halving.
struct UnionFind(IndexVec<DocumentIndex, DocumentIndex>);

impl UnionFind {
    fn find_root(&mut self, mut document: DocumentIndex) -> DocumentIndex {
        while self.0[document] != document {
            self.0[document] = self.0[self.0[document]];
            document = self.0[document];
        }
        document
    }

    fn union(&mut self, pair: [DocumentIndex; 2]) {
        let [a, b] = pair.map(|document| self.find_root(document));
        self.0[a.max(b)] = a.min(b);
    }
}
