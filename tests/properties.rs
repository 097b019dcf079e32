//! Properties of the statistics, the kernel and the readers, over seeded random inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use alsoviewed::base::csv_escape::{escape_cell, unescape_cell};
use alsoviewed::base::index_vec::Idx;
use alsoviewed::base::strings::Interner;
use alsoviewed::catalog::{DocumentIndex, Visibility, WorkIndex, WorkResolver};
use alsoviewed::ingest::{self, ViewSpan};
use alsoviewed::recommend::cooccurrence::{InteractionMatrix, RowCounter};
use alsoviewed::recommend::coview::{ListParameters, Method, SignificanceTest};
use alsoviewed::recommend::pipeline::{FitCounting, compute_coview_lists};
use alsoviewed::recommend::{Baskets, UserBucket};
use alsoviewed::stats::{pomici, posici};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

const DOCUMENTS: u32 = 600;
/// Spreads the documents over five partitions of the transpose.
const WORK_STRIDE: usize = 61;

/// Sessions that mostly keep to one of a few small topics, so that there is something to find.
fn arbitrary_sessions() -> impl Strategy<Value = Vec<Vec<u32>>> {
    let session = (0..12u32, vec(0..5u32, 1..5), vec(0..DOCUMENTS, 0..4));
    vec(session.prop_map(|(topic, near, far)| near.iter().map(|step| topic * 49 + step).chain(far).collect()), 150..250)
}

/// Returns every list by id. Documents are interned in order of appearance, so their indexes depend on the order.
fn compute_lists_by_id(
    sessions: &[Vec<u32>],
    method: Method,
    threads: usize,
) -> BTreeMap<String, Vec<(String, SignificanceTest)>> {
    let mut ids = Interner::default();
    let baskets: Baskets<WorkIndex> = sessions
        .iter()
        .map(|session| {
            session.iter().map(|id| WorkIndex::from_representative(ids.intern(&id.to_string()))).collect::<Vec<_>>()
        })
        .collect();
    let (ids, parameters) = (ids.into_strings(), ListParameters { method, ..ListParameters::default() });
    let matrix = InteractionMatrix::new(&baskets, ids.len(), parameters.max_basket);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let lists = pool.install(|| {
        compute_coview_lists(
            &matrix,
            &ids,
            WorkResolver { visibility: &Visibility::default(), editions: &Default::default() },
            &parameters,
            FitCounting::Skip,
        )
        .0
    });
    let named = |document| {
        lists.get(document).map(|(work, test)| (ids.get(work.representative()).into(), test)).collect::<Vec<_>>()
    };
    WorkIndex::range(ids.len())
        .zip(ids.iter())
        .map(|(document, id)| (id.into(), named(document)))
        .filter(|(_, list)| !list.is_empty())
        .collect()
}

/// The count of a pair after the contributor cap, found by trying every set of codes that one person could have.
fn count_with_cap(codes: &[Option<usize>]) -> u32 {
    let count_where =
        |is_member: &dyn Fn(usize) -> bool| codes.iter().flatten().filter(|&&code| is_member(code)).count();
    let by_user = (0..4).map(|user| count_where(&|code| code % 4 == user));
    let by_address = (4..20).map(|signed_in| count_where(&|code| code == signed_in || code == signed_in / 4 - 1));
    let largest = by_user.chain(by_address).max().unwrap();
    let others = codes.len() - largest;
    (others + largest.min(2 * others + 1)) as u32
}

/// Compares every row with a naive count. `codes` has the contributor of each session. After each session come
/// `filler_count` baskets of two other works, which spread the sessions over the chunks of the transpose.
fn check_kernel(sessions: &[Vec<u32>], codes: &[Option<usize>], max_basket: u32, filler_count: usize) {
    let to_work = |document: u32| WorkIndex::new(document.index() * WORK_STRIDE);
    let (mut baskets, mut naive) = (Baskets::default(), BTreeMap::<(u32, u32), (Vec<Option<usize>>, f64)>::new());
    for (session, &code) in sessions.iter().zip(codes) {
        let works: Vec<_> = session.iter().copied().map(to_work).collect();
        baskets.push_with_contributor(code.and_then(UserBucket::from_code), &works);
        (0..filler_count).for_each(|_| _ = baskets.push(&[1, 2].map(WorkIndex::new)));
        let basket: BTreeSet<_> = session.iter().copied().collect();
        let pairs = basket.iter().flat_map(|&a| basket.iter().map(move |&b| (a, b)));
        for pair in pairs.filter(|(a, b)| a != b && basket.len() <= max_basket as usize) {
            let (codes, weight) = naive.entry(pair).or_default();
            codes.push(code);
            *weight += 1.0 / (basket.len() as f64 - 1.0).sqrt();
        }
    }
    let matrix = InteractionMatrix::new(&baskets, DOCUMENTS as usize * WORK_STRIDE, max_basket);
    let [mut keeping, mut skipping] = [RowCounter::KEEP_SINGLETONS, RowCounter::SKIP_SINGLETONS]
        .map(|min_count| RowCounter::new(max_basket, min_count));
    for document in 0..DOCUMENTS {
        let expected: Vec<_> = naive.range((document, 0)..(document + 1, 0)).collect();
        let row = matrix.count_row(&mut keeping, to_work(document));
        row.neighbours.sort_by_key(|neighbour| neighbour.work);
        assert_eq!(row.neighbours.len(), expected.len());
        for (&actual, &(&(_, other), (codes, weight))) in row.neighbours.iter().zip(&expected) {
            assert_eq!((actual.work, actual.count), (to_work(other), count_with_cap(codes)));
            let (actual_weight, is_capped) = (row.weight_of(actual), actual.count < codes.len() as u32);
            assert!(if is_capped { actual_weight < *weight } else { (actual_weight - weight).abs() < 1e-9 });
        }
        assert_eq!(
            row.popularity.co_inspections,
            expected.iter().map(|(_, (codes, _))| codes.len() as u64).sum::<u64>()
        );
        assert_eq!(matrix.count_row(&mut skipping, to_work(document)).histogram(), row.histogram());
    }
}

#[test]
fn the_kernel_agrees_with_a_naive_count_across_chunks() {
    let mut runner = TestRunner::deterministic();
    let sessions = arbitrary_sessions().new_tree(&mut runner).unwrap().current();
    let codes: Vec<_> = (0..sessions.len()).map(|index| (index % 5 > 0).then_some(index % 7 / 5 * 9)).collect();
    // About 1.5 million words, which is three chunks.
    check_kernel(&sessions, &codes, 7, 500_000 / sessions.len());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(2002), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn partition_probabilities_sum_to_one(k in 1..=20u32, m in 1..5_000u64) {
        let sum: f64 = pomici::list_partitions(k).iter().map(|partition| pomici::probability(partition, m)).sum();
        prop_assert!((sum - 1.0).abs() < 1e-12, "{sum}");
    }

    #[test]
    fn posici_is_the_sum_over_pomicis_partitions(k in 1..=20u32, m in 1..60u64) {
        let partitions = pomici::list_partitions(k);
        for j in 1..=k {
            let with_j = partitions.iter().filter(|partition| partition.observed(j) > 0);
            let sum: f64 = with_j.map(|partition| pomici::probability(partition, m)).sum();
            let direct = posici::probability(j.into(), k.into(), m);
            prop_assert!((direct - sum).abs() <= 1e-9 * sum + 1e-12, "j = {j}: {direct} and {sum}");
        }
    }

    #[test]
    fn the_kernel_agrees_with_a_naive_count(
        sessions in arbitrary_sessions(),
        codes in vec(proptest::option::weighted(0.8, prop_oneof![3 => Just(0), 2 => 0..UserBucket::CODE_COUNT]), 250),
        max_basket in 2..8u32,
    ) {
        check_kernel(&sessions, &codes, max_basket, 0);
    }

    #[test]
    fn order_repetition_and_threads_never_change_a_list(
        (sessions, shuffled) in arbitrary_sessions().prop_flat_map(|sessions| (Just(sessions.clone()), Just(sessions).prop_shuffle())),
        threads in 2..5usize,
    ) {
        let repeated: Vec<Vec<u32>> = shuffled.iter().map(|session| session.iter().rev().chain(session).copied().collect()).collect();
        prop_assert!(!compute_lists_by_id(&sessions, Method::Auto, 1).is_empty());
        for method in Method::ALL {
            prop_assert_eq!(compute_lists_by_id(&sessions, method, 1), compute_lists_by_id(&repeated, method, threads));
        }
    }

    #[test]
    fn coalescing_early_does_not_change_the_visits(views in vec((0..3u32, 0..6usize, 0..600i64), 1..120), cut in 0..120usize) {
        let idle = Duration::from_secs(30 * 60);
        let mut whole: Vec<_> = views.iter().map(|&(visitor, document, minute)| ViewSpan::from_view(visitor, DocumentIndex::new(document), minute * 60_000)).collect();
        let (early, late) = whole.split_at(cut.min(whole.len()));
        let mut incremental = early.to_vec();
        ingest::coalesce_spans(&mut incremental, idle);
        incremental.extend(late.iter().rev());
        let split = |view_spans| ingest::split_visits(view_spans, idle).iter().map(|visit| visit.view_spans.to_vec()).collect::<Vec<_>>();
        prop_assert_eq!(split(&mut whole), split(&mut incremental));
    }

    #[test]
    fn an_escaped_cell_is_no_formula_and_round_trips(cells in vec("[-=+@' a1E.]{1,6}", 200)) {
        for cell in cells {
            let escaped = escape_cell(&cell);
            prop_assert!(!escaped.trim_start().starts_with(['=', '+', '-', '@']));
            prop_assert_eq!(unescape_cell(&escaped).unwrap_or(escaped.trim()), &cell);
        }
    }
}
