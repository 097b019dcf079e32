//! The benchmark's sessions, from a seed. `docs/performance.md` describes the model.

use alsoviewed::base::index_vec::Idx;
use alsoviewed::catalog::{DocumentIds, WorkIndex};
use alsoviewed::recommend::Baskets;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Distribution, LogNormal};

pub const TOPIC_SIZE: usize = 100;
const MAX_BASKET: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum WorkloadShape {
    Typical,
    /// One document is in every session.
    Hub,
    /// Every basket is at the cap, with as many views in all.
    Full,
    /// Ids of 200 bytes that differ only at the end.
    LongIds,
    /// Every record has the same author, and one subject in common.
    OneAuthor,
    OneTitle,
    /// Every work has 10,000 editions.
    Editions,
    /// Titles in Chinese characters.
    Unspaced,
    /// Every record has a summary, and not only half of them.
    Summaries,
}

/// At `scale` 1, a university: a million documents and two million sessions. Also returns the documents in topic order.
pub fn generate_sessions(scale: f64, shape: WorkloadShape) -> (DocumentIds, Baskets<WorkIndex>, Vec<u32>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2007);
    let documents = (1e6 * scale) as usize;
    let sessions = (if shape == WorkloadShape::Full { 1e5 } else { 2e6 } * scale) as usize;

    // A document's index is independent of its popularity and its topic.
    let mut weights: Vec<f64> = (1..=documents).map(|rank| (rank as f64).powf(-0.8)).collect();
    weights.shuffle(&mut rng);
    let mut members: Vec<u32> = (0..documents as u32).collect();
    members.shuffle(&mut rng);
    let alias = |weights: Vec<f64>| WeightedAliasIndex::new(weights).expect("weights are positive");
    let topic_weights = |topic: &[u32]| topic.iter().map(|&document| weights[document as usize]).collect::<Vec<_>>();
    let within: Vec<_> = members.chunks(TOPIC_SIZE).map(topic_weights).map(alias).collect();
    let topics = alias(members.chunks(TOPIC_SIZE).map(|topic| topic_weights(topic).iter().sum()).collect());
    let anywhere = alias(weights);
    let sizes = LogNormal::<f64>::new(1.29, 1.0).expect("the parameters are valid");

    let (mut baskets, mut basket) = (Baskets::default(), Vec::new());
    for _ in 0..sessions {
        let (topic, size) = (topics.sample(&mut rng), (sizes.sample(&mut rng).ceil() as usize).min(MAX_BASKET));
        let mut view = || match rng.random_bool(0.8) {
            true => members[topic * TOPIC_SIZE + within[topic].sample(&mut rng)],
            false => anywhere.sample(&mut rng) as u32,
        };
        basket.clear();
        basket.extend((0..size).map(|_| view()));
        match shape {
            WorkloadShape::Hub => basket[0] = 0,
            WorkloadShape::Full => {
                while basket.len() < MAX_BASKET || !basket.is_sorted_by(|a, b| a < b) {
                    basket.resize_with(MAX_BASKET, &mut view);
                    basket.sort_unstable();
                    basket.dedup();
                }
            }
            _ => {}
        }
        baskets.push(&basket);
    }

    let prefix = if shape == WorkloadShape::LongIds {
        format!("https://repository.example.org/{}/", "x".repeat(159))
    } else {
        String::new()
    };
    let mut ids = DocumentIds::default();
    (0..documents).for_each(|document| _ = ids.push(&format!("{prefix}b{:08}", document * 7)));
    (ids, baskets.map_items(|number: u32| WorkIndex::new(number.index())), members)
}
