//! Runs expensive public requests on the blocking pool, one at a time, with fairness between clients.

use std::hash::BuildHasher;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::base::cpu::run_blocking;

const CLIENT_LOCK_COUNT: usize = 256;

/// A request first waits for its client's lock and then for the shared one, and both are FIFO. So however
/// many requests one client sends, another client waits for at most one of them.
pub struct FairQueue {
    /// Indexed by a hash of the client's address, which bounds the memory.
    client_locks: Vec<Mutex<()>>,
    hasher: foldhash::quality::RandomState,
    running: Arc<Mutex<()>>,
}

impl Default for FairQueue {
    fn default() -> Self {
        let client_locks = std::iter::repeat_with(Mutex::default).take(CLIENT_LOCK_COUNT).collect();
        Self { client_locks, hasher: Default::default(), running: Arc::default() }
    }
}

impl FairQueue {
    /// A cancelled request leaves the queue. Once started, `task` holds the lock until it returns.
    pub async fn run<T: Send + 'static>(&self, client: [u8; 16], task: impl FnOnce() -> T + Send + 'static) -> T {
        let _client_guard = self.client_locks[self.hasher.hash_one(client) as usize % CLIENT_LOCK_COUNT].lock().await;
        let running = self.running.clone().lock_owned().await;
        run_blocking(move || {
            let _running = running;
            task()
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_client_waits_for_one_request_of_a_busy_client() {
        let queue = FairQueue::default();
        let lock_index = |client: [u8; 16]| queue.hasher.hash_one(client) as usize % CLIENT_LOCK_COUNT;
        let busy = [0; 16];
        let other =
            (1..=u8::MAX).map(|byte| [byte; 16]).find(|&client| lock_index(client) != lock_index(busy)).unwrap();
        let (sender, order) = std::sync::mpsc::channel();
        let guard = queue.running.lock().await;
        let requests = [busy, busy, busy, other].map(|client| {
            let sender = sender.clone();
            queue.run(client, move || sender.send(client).unwrap())
        });
        tokio::join!(biased; join_all(requests), async { drop(guard) });
        assert_eq!(order.try_iter().collect::<Vec<_>>(), [busy, other, busy, busy]);
    }
}
