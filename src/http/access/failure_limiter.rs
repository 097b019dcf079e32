//! Rate-limits failed authentication attempts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

/// The number of invalid keys that a subnet may try within [`WINDOW`].
const MAX_FAILURES: usize = 10;
pub const WINDOW: Duration = Duration::from_secs(60);

type Subnet = [u8; 16];
/// The time of each failed attempt, with the key's hash if repeats of that key count only once.
type FailedAttempts = VecDeque<(Instant, Option<blake3::Hash>)>;

#[derive(Default)]
pub struct AuthFailureLimiter(Mutex<HashMap<Subnet, FailedAttempts>>);

impl AuthFailureLimiter {
    /// Returns false if the subnet is locked out. That applies to a valid key too, or the response would still reveal
    /// its validity. `address` is called only if any subnet has failures.
    pub fn allow_valid_key(&self, address: impl FnOnce() -> Subnet) -> bool {
        let mut by_subnet = self.lock();
        by_subnet.is_empty() || by_subnet.get_mut(&address()).is_none_or(is_below_limit)
    }

    /// Records a failure, or returns false if the subnet is locked out. Repeats of one `key` count once, so a client
    /// with an outdated key does not lock out its subnet.
    pub fn allow_invalid_key(&self, address: Subnet, key: Option<blake3::Hash>) -> bool {
        let mut by_subnet = self.lock();
        let attempts = by_subnet.entry(address).or_default();
        let allowed = is_below_limit(attempts);
        if allowed && (key.is_none() || attempts.iter().all(|&(_, tried)| tried != key)) {
            attempts.push_back((Instant::now(), key));
        }
        allowed
    }

    pub fn remove_expired(&self) {
        self.lock().retain(|_, attempts| attempts.back().is_some_and(|(time, _)| time.elapsed() < WINDOW));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Subnet, FailedAttempts>> {
        self.0.lock()
    }
}

fn is_below_limit(attempts: &mut FailedAttempts) -> bool {
    attempts.retain(|(time, _)| time.elapsed() < WINDOW);
    attempts.len() < MAX_FAILURES
}
