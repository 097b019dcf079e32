//! Group commit: requests that arrive during one commit share the next, and each is acknowledged only once it is
//! durable.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::inbox::CommitId;
use super::{CatalogId, DedicatedConnection, Error, MessageBatch, QUERY_TIMEOUT, Result, Store, with_timeout};
use crate::base::secret::Credential;

/// The maximum size of the queued and in-flight requests.
const MAX_QUEUE_BYTES: usize = 32 << 20;
/// The memory cost of a queued request, apart from its messages.
const REQUEST_OVERHEAD_BYTES: usize = 512;

#[derive(Debug, Clone, thiserror::Error)]
pub enum SubmitError {
    #[error("the queue of requests that wait for a commit is full, at {} MiB", MAX_QUEUE_BYTES >> 20)]
    QueueFull,
    #[error(transparent)]
    Store(Arc<Error>),
    /// The statement was sent, and the database did not confirm it.
    #[error(transparent)]
    Unconfirmed(Arc<Error>),
    #[error("the service is shutting down")]
    ShuttingDown,
}

struct Submission {
    catalog: CatalogId,
    batch: MessageBatch,
    committed: oneshot::Sender<Result<(), SubmitError>>,
}

pub struct GroupCommitQueue {
    queue: mpsc::UnboundedSender<Submission>,
    queued_bytes: Arc<AtomicUsize>,
}

impl GroupCommitQueue {
    pub fn start(store: Store, secret: &Credential) -> Self {
        let (queue, submissions) = mpsc::unbounded_channel();
        let queued_bytes = Arc::<AtomicUsize>::default();
        let last_commit = CommitId { process: rand::random(), sequence: 0 };
        let committer = Committer { store, fingerprint: secret.fingerprint(), connection: None, last_commit };
        tokio::spawn(committer.run(submissions, queued_bytes.clone()));
        Self { queue, queued_bytes }
    }

    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Ordering::Relaxed)
    }

    /// Returns once `batch` is committed. After [`SubmitError::Unconfirmed`], it may or may not have been.
    pub async fn submit(&self, catalog: CatalogId, batch: MessageBatch) -> Result<(), SubmitError> {
        let cost = estimate_queue_cost(&batch);
        // A batch can be larger than its request body, so an empty queue accepts any size.
        let fits = |queued: usize| (queued == 0 || queued + cost <= MAX_QUEUE_BYTES).then_some(queued + cost);
        self.queued_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, fits).map_err(|_| SubmitError::QueueFull)?;
        let (committed, receiver) = oneshot::channel();
        self.queue.send(Submission { catalog, batch, committed }).map_err(|_| SubmitError::ShuttingDown)?;
        receiver.await.unwrap_or(Err(SubmitError::ShuttingDown))
    }
}

fn estimate_queue_cost(batch: &MessageBatch) -> usize {
    batch.byte_count() + REQUEST_OVERHEAD_BYTES
}

struct Committer {
    store: Store,
    fingerprint: [u8; 32],
    connection: Option<DedicatedConnection>,
    last_commit: CommitId,
}

impl Committer {
    async fn run(mut self, mut submissions: mpsc::UnboundedReceiver<Submission>, queued_bytes: Arc<AtomicUsize>) {
        let (mut group, mut last_warning) = (Vec::new(), None::<Instant>);
        while submissions.recv_many(&mut group, usize::MAX).await > 0 {
            // Yield, so that requests that have already arrived can join this commit.
            tokio::task::yield_now().await;
            group.extend(std::iter::from_fn(|| submissions.try_recv().ok()));
            let mut batches: Vec<(CatalogId, MessageBatch)> = Vec::new();
            group.sort_by_key(|submission| submission.catalog);
            for submissions in group.chunk_by(|a, b| a.catalog == b.catalog) {
                let mut merged = MessageBatch::with_capacity(
                    submissions.iter().map(|submission| submission.batch.byte_count()).sum(),
                );
                submissions.iter().for_each(|submission| merged.append(&submission.batch));
                batches.push((submissions[0].catalog, merged));
            }
            let megabytes = batches.iter().map(|(_, batch)| batch.byte_count() >> 20).sum::<usize>() as u64;
            let timeout = QUERY_TIMEOUT + Duration::from_millis(200 * megabytes);
            let mut was_sent = false;
            let outcome = with_timeout(timeout, self.commit(&batches, &mut was_sent)).await.map_err(|error| {
                if was_sent { SubmitError::Unconfirmed(error.into()) } else { SubmitError::Store(error.into()) }
            });
            if let Err(error) = &outcome
                && last_warning.is_none_or(|warned| warned.elapsed() > Duration::from_secs(10))
            {
                tracing::warn!(%error, "group commit failed");
                last_warning = Some(Instant::now());
            }
            // After a failure, the queued requests fail too, since they would only wait for the same timeout.
            if outcome.is_err() {
                group.extend(std::iter::from_fn(|| submissions.try_recv().ok()));
            }
            queued_bytes.fetch_sub(
                group.iter().map(|submission| estimate_queue_cost(&submission.batch)).sum(),
                Ordering::Relaxed,
            );
            group.drain(..).for_each(|submission| _ = submission.committed.send(outcome.clone()));
        }
    }

    /// Keeps the connection only after a success, so a timeout closes it.
    async fn commit(&mut self, batches: &[(CatalogId, MessageBatch)], was_sent: &mut bool) -> Result<()> {
        self.last_commit.sequence += 1;
        // The cached connection may be dead, so a failure on it is retried on a new one.
        if let Some(mut connection) = self.connection.take() {
            *was_sent = true;
            if connection.append_to_inbox(batches, &self.fingerprint, self.last_commit).await.is_ok() {
                self.connection = Some(connection);
                return Ok(());
            }
        }
        let mut connection = self.store.connect().await?.configure_for_inbox().await?;
        *was_sent = true;
        connection.append_to_inbox(batches, &self.fingerprint, self.last_commit).await?;
        self.connection = Some(connection);
        Ok(())
    }
}
