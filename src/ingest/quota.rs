//! Per-address quotas over two days, independent of user agents and tokens.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{ExperimentId, ExperimentStep};
use crate::base::day::Day;
use crate::catalog::WorkIndex;

const MAX_NEW_IDS_PER_ADDRESS: u32 = 500;
const MIN_ADDRESSES_PER_TITLE: u32 = 3;

/// An address hashed with the salts of its day and of the day before. Quotas span both days, so that they do not reset
/// at midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashedAddress {
    pub day: Day,
    pub today: u64,
    pub yesterday: u64,
}

impl HashedAddress {
    /// The quota key for this address's votes on `recommended` as shown for `seed`.
    pub fn vote_key(self, seed: WorkIndex, recommended: WorkIndex) -> QuotaKey {
        self.derive_key(b'p', bytemuck::bytes_of(&seed), bytemuck::bytes_of(&recommended))
    }

    /// The quota key for this address's `step` in `experiment`. It holds for one day.
    pub fn experiment_key(self, experiment: ExperimentId, step: ExperimentStep) -> QuotaKey {
        self.derive_key(b'e', bytemuck::bytes_of(&[experiment.0, self.day.0]), step.name().as_bytes())
    }

    /// The quota key for ids that this address adds to the catalogue.
    pub fn new_ids_key(self) -> QuotaKey {
        self.derive_key(b'n', b"", b"")
    }

    /// The quota keys for this address's reports of `title` for `id`, and for all addresses' reports of it.
    pub fn title_keys(self, id: &str, title: &str) -> [QuotaKey; 2] {
        let any_address = Self { today: 0, yesterday: 0, ..self };
        [self, any_address].map(|address| address.derive_key(b't', id.as_bytes(), title.as_bytes()))
    }

    /// Hashes the address with `subject`, so that the stored counters cannot link one address's documents.
    fn derive_key(self, kind: u8, subject: &[u8], detail: &[u8]) -> QuotaKey {
        let key = |address: u64| {
            let hash = blake3::Hasher::new()
                .update(&address.to_le_bytes())
                .update(&[kind])
                .update(subject)
                .update(b"\n")
                .update(detail)
                .finalize();
            crate::base::secret::truncate_hash(hash)
        };
        QuotaKey { today: (self.day, key(self.today)), yesterday: (self.day.add_days(-1), key(self.yesterday)) }
    }
}

type CounterKey = (Day, u64);

/// The keys of the counters for one quota, for today and yesterday.
#[derive(Debug, Clone, Copy)]
pub struct QuotaKey {
    today: CounterKey,
    yesterday: CounterKey,
}

impl QuotaKey {
    /// Visits can be finalized out of day order, such as Monday's after Tuesday's. Monday's visit lacks Tuesday's hash
    /// of the address, so Tuesday's visit also increments this counter, which is derived from Monday's hash.
    fn next_day_counter((day, key): CounterKey) -> CounterKey {
        (day, !key)
    }

    pub fn read_counters(self) -> impl Iterator<Item = CounterKey> {
        [self.today, self.yesterday, Self::next_day_counter(self.today)].into_iter()
    }

    pub fn written_counters(self) -> impl Iterator<Item = CounterKey> {
        [self.today, Self::next_day_counter(self.yesterday)].into_iter()
    }

    /// The keys of the counters to load before this quota is used.
    pub fn keys(self) -> impl Iterator<Item = u64> {
        self.read_counters().chain(self.written_counters().skip(1)).map(|(_, key)| key)
    }
}

#[derive(Debug, Default)]
pub struct QuotaCounters {
    pub entries: HashMap<(Day, u64), u32>,
}

impl QuotaCounters {
    fn count(&self, quota_key: QuotaKey) -> u32 {
        quota_key.read_counters().filter_map(|entry| self.entries.get(&entry)).sum()
    }

    /// Increments the quota and returns true, unless that would exceed `limit`.
    pub fn try_consume(&mut self, quota_key: QuotaKey, limit: u32) -> bool {
        let allowed = self.count(quota_key) < limit;
        if allowed {
            quota_key.written_counters().for_each(|entry| *self.entries.entry(entry).or_default() += 1);
        }
        allowed
    }

    pub fn allow_new_id(&mut self, address: HashedAddress) -> bool {
        self.try_consume(address.new_ids_key(), MAX_NEW_IDS_PER_ADDRESS)
    }

    /// Records that `address` reported `title` for `id`. Returns true once [`MIN_ADDRESSES_PER_TITLE`] addresses agree.
    pub fn confirm_title(&mut self, address: HashedAddress, id: &str, title: &str) -> bool {
        let [address_key, total_key] = address.title_keys(id, title);
        self.try_consume(address_key, 1)
            && self.try_consume(total_key, u32::MAX)
            && self.count(total_key) >= MIN_ADDRESSES_PER_TITLE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(number: u64, day: i32) -> HashedAddress {
        let hashed = |day: i32| number << 32 | day as u64;
        HashedAddress { day: Day(day), today: hashed(day), yesterday: hashed(day - 1) }
    }

    #[test]
    fn midnight_does_not_reset_a_quota() {
        let mut quotas = QuotaCounters::default();
        let counted = [(1, 10), (1, 10), (1, 11), (2, 11), (1, 12), (2, 11), (2, 10)]
            .map(|(number, day)| quotas.try_consume(address(number, day).new_ids_key(), 2));
        assert_eq!(counted, [true, true, false, true, true, true, false]);
    }

    #[test]
    fn a_title_needs_three_different_addresses() {
        let mut quotas = QuotaCounters::default();
        assert!((10..20).all(|day| !quotas.confirm_title(address(1, day), "a", "Emma")));
        let confirmed = [(1, "Emma"), (2, "Emma"), (3, "Spam"), (2, "Emma"), (3, "Emma")]
            .map(|(number, title)| quotas.confirm_title(address(number, 30), "a", title));
        assert_eq!(confirmed, [false, false, false, false, true]);
    }
}
