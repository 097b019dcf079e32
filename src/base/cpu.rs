//! Helpers for running code on a blocking thread or in a child process.

use std::path::{Path, PathBuf};

/// Runs CPU-bound `task` on the blocking pool. A panic in `task` is resumed in the caller.
pub async fn run_blocking<T: Send + 'static>(task: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(task).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Returns the path of the running binary, for spawning a child process. On Linux it stays valid after an upgrade
/// replaces the file, and when the user lacks permission on the file's directory.
pub fn get_executable_path() -> PathBuf {
    let running = Path::new("/proc/self/exe");
    if running.exists() { running.into() } else { std::env::current_exe().unwrap_or("alsoviewed".into()) }
}
