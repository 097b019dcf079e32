//! The transpose of the baskets: for each work, the positions of the baskets that contain it.
//!
//! Scattering each view directly would miss the cache every time. Views are therefore radix-partitioned by work index
//! first, and each partition is then counting-sorted within the cache.

use std::ops::Range;

use rayon::prelude::*;

use super::InteractionMatrix;
use crate::base::index_vec::{Idx, IndexVec};
use crate::catalog::WorkIndex;
use crate::recommend::Baskets;
use crate::stats::multinomial::Popularity;

/// The number of consecutive works in a partition.
const PARTITION_WORK_COUNT: usize = 1 << 13;
/// The approximate number of views that one task partitions.
const CHUNK_VIEW_COUNT: usize = 1 << 19;

pub struct Transpose {
    pub popularity: IndexVec<WorkIndex, Popularity>,
    /// The number of eligible baskets.
    pub basket_count: u64,
    /// The end of each work's range in `positions`.
    ends: Vec<u32>,
    pub positions: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct PartitionedView {
    position: u32,
    /// The work's offset in its partition.
    offset: u16,
    co_inspection_count: u16,
}

/// The views of a range of baskets in partition order, with the start of each partition.
struct PartitionedChunk {
    views: Vec<PartitionedView>,
    starts: Vec<usize>,
    basket_count: u64,
}

impl PartitionedChunk {
    fn new<'a>(baskets: impl Iterator<Item = (u32, &'a [WorkIndex])> + Clone, partition_count: usize) -> Self {
        let (mut starts, mut count) = (vec![0; partition_count + 1], 0);
        for (_, basket) in baskets.clone() {
            basket.iter().for_each(|work| starts[work.index() / PARTITION_WORK_COUNT + 1] += 1);
            count += 1;
        }
        (1..=partition_count).for_each(|partition| starts[partition] += starts[partition - 1]);
        let (mut views, mut next) = (vec![PartitionedView::default(); starts[partition_count]], starts.clone());
        for (position, basket) in baskets {
            for work in basket {
                let next = &mut next[work.index() / PARTITION_WORK_COUNT];
                views[*next] = PartitionedView {
                    position,
                    offset: (work.index() % PARTITION_WORK_COUNT) as u16,
                    co_inspection_count: basket.len() as u16 - 1,
                };
                *next += 1;
            }
        }
        Self { views, starts, basket_count: count }
    }

    fn partition(&self, partition: usize) -> &[PartitionedView] {
        &self.views[self.starts[partition]..self.starts[partition + 1]]
    }
}

impl Transpose {
    /// Appends `padding` zeros to `positions`, so that readers can look ahead.
    pub fn new(baskets: &Baskets<WorkIndex>, work_count: usize, max_basket: u32, padding: usize) -> Self {
        let partition_count = work_count.div_ceil(PARTITION_WORK_COUNT);
        let partition_chunk = |range| {
            PartitionedChunk::new(
                baskets.iter_range(range).filter(|(_, basket)| InteractionMatrix::is_eligible(basket, max_basket)),
                partition_count,
            )
        };
        let chunks: Vec<PartitionedChunk> =
            baskets.split_ranges(CHUNK_VIEW_COUNT).into_par_iter().map(partition_chunk).collect();

        let views: usize = chunks.iter().map(|chunk| chunk.views.len()).sum();
        let (mut popularity, mut ends, mut positions) =
            (IndexVec::filled(work_count, Popularity::default()), vec![0; work_count], vec![0; views + padding]);
        let (mut rest, mut start, mut partitions) = (&mut positions[..], 0, Vec::new());
        for partition in 0..partition_count {
            let length = chunks.iter().map(|chunk| chunk.partition(partition).len()).sum();
            partitions.push((
                partition,
                start,
                rest.split_off_mut(..length).expect("positions has a slot for every view"),
            ));
            start += length as u32;
        }
        let tables = popularity.par_chunks_mut(PARTITION_WORK_COUNT).zip(ends.par_chunks_mut(PARTITION_WORK_COUNT));
        tables.zip(partitions).for_each(|((popularity, ends), (partition, start, positions))| {
            let views = chunks.iter().flat_map(|chunk| chunk.partition(partition));
            views.clone().for_each(|view| {
                let work_popularity = &mut popularity[usize::from(view.offset)];
                (work_popularity.baskets, work_popularity.co_inspections) =
                    (work_popularity.baskets + 1, work_popularity.co_inspections + u64::from(view.co_inspection_count));
            });
            // Each end is initialized to its range's start, and advances as the range is filled.
            let mut next = start;
            for (end, work_popularity) in ends.iter_mut().zip(&*popularity) {
                (*end, next) = (next, next + work_popularity.baskets);
            }
            views.for_each(|view| {
                let end = &mut ends[usize::from(view.offset)];
                positions[(*end - start) as usize] = view.position;
                *end += 1;
            });
        });
        Self { popularity, basket_count: chunks.iter().map(|chunk| chunk.basket_count).sum(), ends, positions }
    }

    /// Returns the range of `positions` for `work`.
    #[inline]
    pub fn position_range(&self, work: WorkIndex) -> Range<usize> {
        let end = self.ends[work.index()] as usize;
        end - self.popularity[work].baskets as usize..end
    }
}
