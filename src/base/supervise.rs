//! Confines a panic to the future in which it occurs.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

/// Awaits `future`. If it panics, returns an error that contains the panic message.
pub async fn catch_panic<T>(future: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(future).catch_unwind().await.map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("it panicked, which is a bug in alsoviewed: {}", message.unwrap_or("no message"))
    })
}

/// Awaits the future that `start` returns, and restarts it one second after each panic.
pub async fn restart_on_panic<F: Future>(name: &str, mut start: impl FnMut() -> F) -> F::Output {
    loop {
        match catch_panic(start()).await {
            Ok(output) => return output,
            Err(panic) => tracing::error!("restarting {name}, because {panic}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
