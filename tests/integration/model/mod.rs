//! Runs random sequences of operations on a real installation and on an in-memory model, and compares
//! the two and checks the privacy rules after each step.
//!
//! `MODEL_SEEDS=0..50 MODEL_STEPS=200 cargo test --test integration model` runs it for longer.

mod checks;
mod operations;
mod state;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use state::Model;

use crate::support::*;

/// An installation under test, beside its model.
struct Simulation {
    // Fields drop in order, and the installation waits for the others to release its database.
    server: TestServer,
    worker: TestWorker,
    database: ChildProcess,
    installation: Installation,
    /// By harvest.
    repositories: [Repository; 2],
    model: Model,
    rng: Xoshiro256PlusPlus,
    step: u32,
    /// The similar titles of each record after the previous step.
    similar_titles: BTreeMap<String, Vec<String>>,
    /// How many tested entries and how many unchanged lists of similar titles have been checked.
    checked_counts: [usize; 2],
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let installation = Installation::for_pages("");
        let (database, _) = installation.hold_database();
        let (server, worker) = installation.serve_with_clock();
        let repositories = [Repository::new(&[]), Repository::new(&[])];
        repositories[1].state().keeps_deletions = false;
        let (model, similar_titles, checked_counts) = Default::default();
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            server,
            worker,
            database,
            installation,
            repositories,
            model,
            rng,
            step: 0,
            similar_titles,
            checked_counts,
        }
    }
}

#[test]
fn random_operations_match_the_model_and_keep_the_privacy_rules() {
    let variable = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let (seeds, step_count) = (variable("MODEL_SEEDS", "0..2"), variable("MODEL_STEPS", "40").parse().unwrap());
    let (first, end) = seeds.split_once("..").expect("MODEL_SEEDS is a range such as 0..50");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut simulation = Simulation::new(seed);
        for step in 0..step_count {
            simulation.step = step;
            let (name, operation) = simulation.choose_operation();
            // Shown only if the test fails.
            println!("seed {seed}, step {step}: {name}");
            let before = simulation.model.clone();
            operation(&mut simulation);
            simulation.check_all(&before);
        }
        assert!(simulation.checked_counts.iter().all(|&count| count > 0), "{:?}", simulation.checked_counts);
    }
}
