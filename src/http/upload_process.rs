//! Starts the child process that holds an upload's files. `cli/import/upload.rs` is that process.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use super::App;
use crate::base::child_process::{build_child_command, run_child_command};
use crate::base::cpu::get_executable_path;
use crate::store::{self, CatalogId, DatabaseTarget, ImportId, ImportOutcome};

/// Each upload in progress is a process with a temporary file.
pub const MAX_CONCURRENT_UPLOADS: u32 = 8;
pub const SUBCOMMAND: &str = "run-upload";
/// The child's descriptor of the temporary file.
pub const SPOOL_DESCRIPTOR: i32 = 3;
/// An upload is abandoned this long after its last preview.
pub const DECISION_TIMEOUT: Duration = Duration::from_mins(30);

#[derive(Serialize, Deserialize)]
pub struct UploadArguments {
    pub target: DatabaseTarget,
    pub secret: String,
    pub catalog: CatalogId,
    pub import: ImportId,
    pub kind: String,
    pub actor: String,
    pub files: Vec<SpooledFile>,
}

#[derive(Serialize, Deserialize)]
pub struct SpooledFile {
    pub name: String,
    /// Its bytes in the temporary file, which holds all files of the upload.
    pub range: Range<u64>,
    /// It is an export with copies, for finding the record of each barcode.
    pub is_items: bool,
}

impl App {
    /// Hands `spool` to a child process, and records its end. `permit` is held until then.
    pub(super) async fn run_upload_process(
        self: Arc<Self>,
        arguments: UploadArguments,
        spool: File,
        permit: OwnedSemaphorePermit,
    ) {
        let mut command = build_child_command(&get_executable_path(), SUBCOMMAND);
        command
            .fd_mappings(vec![FdMapping { parent_fd: spool.into(), child_fd: SPOOL_DESCRIPTOR }])
            .expect("one mapping cannot collide");
        let cause = match self.stop.run_until_cancelled(run_child_command(command, &arguments)).await {
            None => "The service was stopped.".into(),
            Some(Ok(output)) => format!("Its process ended with {}.", output.status),
            Some(Err(error)) => format!("Its process could not be started: {error}."),
        };
        let finish = async {
            self.store.end_upload(arguments.catalog, arguments.import, ImportOutcome::Interrupted, &cause).await?;
            if self.store.load_status(arguments.catalog).await?.has_changes {
                self.store.request_recompute(arguments.catalog, chrono::Utc::now()).await?;
            }
            Ok(())
        };
        // If this fails, the upload expires and the next pass comes by itself.
        _ = store::with_timeout(store::QUERY_TIMEOUT, finish).await;
        drop(permit);
    }

    /// Call it after `stop` is cancelled, so that each upload is recorded as interrupted.
    pub async fn wait_for_uploads_to_end(&self) {
        _ = tokio::time::timeout(store::QUERY_TIMEOUT, self.upload_permits.acquire_many(MAX_CONCURRENT_UPLOADS)).await;
    }
}
