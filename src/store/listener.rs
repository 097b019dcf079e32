//! Notifications between processes: a recomputation was requested or published, or records or rules changed.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::{QUERY_TIMEOUT, Result, Store};

const CHANNEL: &str = "alsoviewed";

pub(super) async fn notify_processes(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("SELECT pg_notify($1, '')").bind(CHANNEL).execute(connection).await?;
    Ok(())
}

/// Only reduces latency. Notifications can be lost, so every listener also polls.
pub struct ChangeListener {
    notification: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl ChangeListener {
    pub async fn wait(&self, timeout: Duration) {
        _ = tokio::time::timeout(timeout, self.notification.notified()).await;
    }
}

impl Store {
    pub fn listen(&self) -> ChangeListener {
        let notification = Arc::new(Notify::new());
        let (options, notify) = (self.shared.options.clone(), notification.clone());
        let task = tokio::spawn(async move {
            loop {
                let listen = async {
                    let pool = PgPoolOptions::new()
                        .max_connections(1)
                        .acquire_timeout(QUERY_TIMEOUT)
                        .connect_lazy_with(options.clone());
                    let mut listener = PgListener::connect_with(&pool).await?;
                    // Eager reconnection would busy-loop while the server is down.
                    listener.eager_reconnect(false);
                    listener.listen(CHANNEL).await?;
                    while listener.try_recv().await?.is_some() {
                        notify.notify_one();
                    }
                    Ok::<(), sqlx::Error>(())
                };
                if let Err(error) = listen.await {
                    tracing::debug!(%error, "cannot listen for notifications");
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        ChangeListener { notification, _task: AbortOnDropHandle::new(task) }
    }
}
