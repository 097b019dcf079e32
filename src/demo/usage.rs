//! Synthetic sessions. Most stay within a subject, some follow an author, and any may include a bestseller.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::books;
use crate::base::day::Day;
use crate::base::index_vec::Idx;
use crate::catalog::DocumentIndex;
use crate::ingest::BasketBatch;

const DAY_COUNT: i32 = 90;
/// These titles get five times their usual views in the last three weeks.
const RISING_TITLES: [&str; 3] = ["North and South", "The Time Machine", "Kidnapped"];

pub fn generate_sessions() -> BasketBatch {
    let books = books::all_books();
    let indexes: Vec<usize> = (0..books.len()).collect();
    let popularity: Vec<f64> = indexes
        .iter()
        .map(|&index| {
            let rank = books[..index].iter().filter(|book| book.subject_index == books[index].subject_index).count();
            // The last books of each subject are seldom viewed, so they need similar titles.
            if books[index].is_new { 0.0 } else { 1.0 / (2.0 + rank as f64).powf(if rank < 8 { 1.0 } else { 2.2 }) }
        })
        .collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1818);
    let mut batch = BasketBatch { ids: books.iter().map(|book| book.id.as_str()).collect(), ..BasketBatch::default() };
    for days_ago in 0..DAY_COUNT {
        let day = Day::today().add_days(-days_ago);
        // 1970-01-03 was a Saturday.
        let session_counts = if matches!(day.0 % 7, 2 | 3) { 45..70 } else { 100..150 };
        for _ in 0..rng.random_range(session_counts) {
            let mut basket: Vec<DocumentIndex> = Vec::new();
            while basket.is_empty() || rng.random_bool(0.66) {
                let first = basket.first().map(|&first| &books[first.index()]);
                let weight = |&index: &usize| {
                    let interest = |first: &books::Book| {
                        1.0 + 40.0 * f64::from(first.subject_index == books[index].subject_index)
                            + 70.0 * f64::from(first.author == books[index].author)
                    };
                    let trend_factor =
                        if days_ago < 21 && RISING_TITLES.contains(&books[index].title) { 5.0 } else { 1.0 };
                    trend_factor * popularity[index] * first.map_or(1.0, interest)
                };
                basket.push(DocumentIndex::new(
                    *indexes.choose_weighted(&mut rng, weight).expect("some weights are positive"),
                ));
            }
            batch.push_anonymous(None, [(day, &basket[..])]);
        }
    }
    batch
}
