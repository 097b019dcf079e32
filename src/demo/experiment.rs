//! A finished experiment with generated counts.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::base::day::Day;
use crate::ingest::{Alternative, Arm, ExperimentStep};
use crate::store::{DailyTotal, Result, WriteTransaction};

const DAY_COUNT: i32 = 42;
const DAILY_READERS: u32 = 300;

/// Replaces the catalogue's experiments.
pub async fn generate_experiment(writer: &mut WriteTransaction) -> Result<()> {
    let (started, alternative) =
        (Utc::now() - TimeDelta::days(DAY_COUNT.into()), Alternative::HostBox { selector: "#similar-items".into() });
    writer.delete_experiments().await?;
    let id = writer.start_experiment(&alternative, started).await?.expect("no other experiment remains");
    let (mut rng, mut totals) = (Xoshiro256PlusPlus::seed_from_u64(1847), BTreeMap::new());
    for day in (0..DAY_COUNT).map(|offset| Day::from(started).add_days(offset)) {
        for _ in 0..DAILY_READERS {
            // Each arm's rates of the steps in order.
            let (arm, rates) =
                if rng.random_bool(0.5) { (Arm::Ours, [1.0, 0.96, 0.11]) } else { (Arm::Other, [1.0, 0.96, 0.08]) };
            for (step, _) in ExperimentStep::ALL.into_iter().zip(rates).take_while(|&(_, rate)| rng.random_bool(rate)) {
                *totals.entry((day, DailyTotal::Experiment(id, arm, step).name())).or_default() += 1;
            }
        }
    }
    writer.add_totals(&totals).await?;
    writer.stop_experiment(id, Utc::now() - TimeDelta::days(1)).await.map(drop)
}
