use super::*;
use crate::base::index_vec::Idx;
use crate::catalog::works::VolumeStep;
use crate::catalog::{Field, MatchRule, Record, RecordFields, RecordStatus, Rule, RuleIndex, RuleKind};
use crate::recommend::Label;

const IDS: &str = "abcdefgh";

fn to_document(id: char) -> DocumentIndex {
    DocumentIndex::new(IDS.find(id).unwrap())
}

fn to_work(id: char) -> WorkIndex {
    WorkIndex::from_representative(to_document(id))
}

/// `lists` has one string of ids for each document in order.
fn build_lists<L: Label>(lists: &[&str], label: impl Fn(char) -> L + Sync) -> Lists<L> {
    let fill = |(): &mut (), work: WorkIndex, list: &mut Vec<_>| {
        list.extend(lists[work.index()].chars().map(|id| (to_work(id), label(id))));
    };
    Lists::build(lists.len(), || (), fill).0
}

/// A catalogue of one-letter ids.
#[derive(Default)]
struct Fixture {
    records: RecordTable,
    grouping: WorkGrouping,
    coview: &'static [&'static str],
    similar: &'static [&'static str],
    method: Method,
}

impl Fixture {
    fn set_record(&mut self, id: char, status: RecordStatus, values: &[(Field, &str)]) {
        let description = RecordFields::default().with_changes(values.iter().copied());
        self.records.set(to_document(id), Record { fields: description, status, ..Record::default() });
    }

    fn suppress(&mut self, id: char) {
        self.set_record(id, RecordStatus { suppressed: true, ..RecordStatus::default() }, &[]);
    }

    fn set_rules(&mut self, rules: &[(char, RuleKind, char)]) {
        let to_rule = |&(id, kind, other)| Rule { kind, document: to_document(id), other: to_document(other) };
        let rules: Vec<_> = rules.iter().map(to_rule).collect();
        self.records.rules = RuleIndex::new(&rules, |document| self.grouping.editions.work_of(document));
    }

    /// Returns the recommended ids for the documents `seeds`. The next volume is in upper case.
    fn recommend(&self, seeds: &str, query: &RecommendationQuery) -> String {
        let ids: DocumentIds = IDS.split_inclusive(|_| true).collect();
        let recommender = Recommender {
            ids: &ids,
            records: &self.records,
            grouping: &self.grouping,
            coview: &build_lists(self.coview, |_| SignificanceTest::Lsd),
            similar: &build_lists(self.similar, |_| SimilarityReason::Title),
            settings: RecommendationSettings::default(),
            method: self.method,
        };
        let entries = recommender.recommend(&seeds.chars().map(to_document).collect::<Vec<_>>(), query);
        let format_entry = |entry: &Recommendation| {
            if entry.is_next_in_series {
                ids.get(entry.document).to_uppercase()
            } else {
                ids.get(entry.document).into()
            }
        };
        entries.iter().map(format_entry).collect()
    }
}

#[test]
fn sources_fill_in_order_without_repeating_a_work() {
    let mut fixture = Fixture { coview: &["bcd"], similar: &["cefg"], ..Fixture::default() };
    fixture.set_rules(&[('a', RuleKind::Pick, 'd'), ('e', RuleKind::Block, 'a')]);
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(4)), "dbcf");
    assert_eq!(fixture.recommend("a", &RecommendationQuery::coview_only(9)), "bcd");
    let query = RecommendationQuery { exclude: vec![to_document('b')], ..RecommendationQuery::with_limit(4) };
    assert_eq!(fixture.recommend("a", &query), "dcfg");
}

#[test]
fn a_work_is_shown_as_its_first_visible_edition_that_matches_the_filter() {
    let mut fixture = Fixture { coview: &["b"], ..Fixture::default() };
    fixture.grouping.editions.add(to_work('b'), ['c', 'b', 'd'].map(|id| (to_document(id), MatchRule::Isbn)).into());
    fixture.set_record('d', RecordStatus::default(), &[(Field::Format, "ebook")]);
    let mut query = RecommendationQuery::with_limit(5);
    assert_eq!(fixture.recommend("a", &query), "c");
    fixture.suppress('c');
    assert_eq!(fixture.recommend("a", &query), "b");
    query.filter.require_any(Field::Format, ["EBOOK"]);
    assert_eq!(fixture.recommend("a", &query), "d");
}

#[test]
fn a_look_alike_replaces_a_suppressed_work_but_not_a_listed_or_blocked_one() {
    let mut fixture = Fixture { coview: &["hb"], similar: &["cdefg"], ..Fixture::default() };
    for pair in [['a', 'h'], ['b', 'c'], ['d', 'e'], ['f', 'g']] {
        fixture.grouping.look_alikes.add(&pair.map(|id| (to_work(id), ())));
    }
    fixture.suppress('d');
    fixture.set_rules(&[('a', RuleKind::Block, 'f')]);
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(9)), "be");
    fixture.set_rules(&[('a', RuleKind::Pick, 'h'), ('a', RuleKind::Pick, 'c')]);
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(9)), "hcef");
}

fn build_series(coview: &'static [&'static str], volumes: &str) -> Fixture {
    let mut fixture = Fixture { coview, ..Fixture::default() };
    fixture.grouping.series.add(&volumes.chars().map(|id| (to_work(id), VolumeStep::Next)).collect::<Vec<_>>());
    fixture
}

#[test]
fn the_next_volume_is_among_the_first_five_if_it_may_be_shown() {
    let mut fixture = build_series(&["cdefgh"], "ab");
    let recommend = |fixture: &Fixture, limit| fixture.recommend("a", &RecommendationQuery::with_limit(limit));
    assert_eq!([2, 5, 9].map(|limit| recommend(&fixture, limit)), ["cd", "cdefB", "cdefBgh"]);
    assert_eq!(fixture.recommend("a", &RecommendationQuery::coview_only(5)), "cdefg");
    fixture.set_rules(&[('a', RuleKind::Pick, 'h'), ('a', RuleKind::Pick, 'b')]);
    assert_eq!(recommend(&fixture, 5), "Bhcde");
    fixture.set_rules(&[('a', RuleKind::Block, 'b')]);
    assert_eq!(recommend(&fixture, 5), "cdefg");
}

#[test]
fn tested_volumes_are_in_order_unless_a_papers_method_is_set() {
    let mut fixture = build_series(&["edhcb"], "cabde");
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(5)), "Bcdhe");
    fixture.method = Method::Lsd;
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(5)), "edhcB");
}

#[test]
fn similar_titles_by_one_author_take_at_most_four_of_five_positions() {
    let mut fixture = Fixture { similar: &["bcdefgh"], ..Fixture::default() };
    for (id, author) in "bcdefgh".chars().zip(["Ode, Ann", "Ann Ode"].repeat(3).into_iter().chain(["Pim, Bo"])) {
        fixture.set_record(id, RecordStatus::default(), &[(Field::Author, author)]);
    }
    let recommend = |fixture: &Fixture, limit| fixture.recommend("a", &RecommendationQuery::with_limit(limit));
    assert_eq!([5, 9].map(|limit| recommend(&fixture, limit)), ["bcdeh", "bcdehfg"]);
    fixture.suppress('h');
    assert_eq!(recommend(&fixture, 5), "bcdef");
}

#[test]
fn a_childrens_record_shows_only_marked_records_and_picks() {
    let mut fixture = Fixture { coview: &["bcd"], ..Fixture::default() };
    for (id, audience) in [('a', "children"), ('b', "adult"), ('d', "young_adult")] {
        fixture.set_record(id, RecordStatus::default(), &[(Field::Audience, audience)]);
    }
    fixture.set_rules(&[('a', RuleKind::Pick, 'b'), ('a', RuleKind::Pick, 'e')]);
    assert_eq!(fixture.recommend("a", &RecommendationQuery::with_limit(9)), "ed");
}

#[test]
fn several_seeds_are_fused_by_reciprocal_rank() {
    let mut fixture = Fixture { coview: &["bfeg", "deac"], ..Fixture::default() };
    assert_eq!(fixture.recommend("ab", &RecommendationQuery::with_limit(9)), "dfecg");
    fixture.set_rules(&[('b', RuleKind::Block, 'f')]);
    assert_eq!(fixture.recommend("ba", &RecommendationQuery::with_limit(3)), "dec");
}
