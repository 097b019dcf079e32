//! `cargo bench`: the kernel and the three tests, for judging a change to one of them.

#[path = "tools/workload.rs"]
mod workload;

use std::hint::black_box;

use alsoviewed::base::index_vec::Idx;
use alsoviewed::catalog::{Visibility, WorkIndex, WorkResolver};
use alsoviewed::recommend::cooccurrence::{InteractionMatrix, RowCounter};
use alsoviewed::recommend::coview::{ListParameters, Method};
use alsoviewed::recommend::pipeline::{FitCounting, compute_coview_lists};
use alsoviewed::stats::fit::Fit;
use alsoviewed::stats::multinomial::Binomial;
use alsoviewed::stats::pomici::Pomici;
use alsoviewed::stats::{Histogram, lsd, posici};
use criterion::{Criterion, criterion_group, criterion_main};

fn bench_kernel(criterion: &mut Criterion) {
    let (ids, baskets, _) = workload::generate_sessions(0.1, workload::WorkloadShape::Typical);
    let matrix = InteractionMatrix::new(&baskets, ids.len(), 100);
    let mut group = criterion.benchmark_group("a tenth of the university");
    group.sample_size(20);
    group.bench_function("transpose", |bench| bench.iter(|| InteractionMatrix::new(&baskets, ids.len(), 100)));
    let mut counter = RowCounter::new(100, RowCounter::SKIP_SINGLETONS);
    group.bench_function("count on one thread", |bench| {
        bench.iter(|| {
            WorkIndex::range(ids.len()).map(|work| matrix.count_row(&mut counter, work).neighbours.len()).sum::<usize>()
        });
    });
    for method in [Method::Classic, Method::Auto] {
        let parameters = ListParameters { method, ..ListParameters::default() };
        group.bench_function(method.name(), |bench| {
            bench.iter(|| {
                compute_coview_lists(
                    &matrix,
                    &ids,
                    WorkResolver { visibility: &Visibility::default(), editions: &Default::default() },
                    &parameters,
                    FitCounting::Skip,
                )
                .0
            })
        });
    }
}

fn bench_tests(criterion: &mut Criterion) {
    let histogram = Histogram::from_classes([(1, 87), (2, 17), (3, 2), (4, 5), (5, 3), (6, 1), (7, 1), (8, 1)]);
    let parameters = lsd::LsdParameters::default();
    criterion.bench_function("lsd cut", |bench| {
        bench.iter(|| {
            lsd::LsdModel::fit_robust(black_box(&histogram), parameters.trim)
                .map(|model| model.outliers(&histogram, &parameters))
        });
    });
    criterion.bench_function("lsd fit", |bench| bench.iter(|| Fit::compute(black_box(&histogram), parameters.trim)));
    for k in [8, 1_000_000] {
        criterion.bench_function(&format!("posici cut, k = {k}"), |bench| {
            bench.iter(|| posici::find_cut(black_box(k), 0.2))
        });
    }
    criterion.bench_function("pomici set-up, k = 15", |bench| bench.iter(|| Pomici::new(black_box(15), 0.05)));
    let (test, partition) = (Pomici::new(15, 0.05), Histogram::from_classes([(1, 8), (3, 1), (4, 1)]));
    criterion.bench_function("pomici cut", |bench| bench.iter(|| test.find_cut(black_box(&partition))));
    criterion.bench_function("binomial tail", |bench| {
        bench.iter(|| black_box(Binomial { trials: 400, rate: 1e-4 }).upper_tail(5))
    });
}

criterion_group!(benches, bench_kernel, bench_tests);
criterion_main!(benches);
