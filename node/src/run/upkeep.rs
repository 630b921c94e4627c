//! The task that prunes the log, and what follows it.

use std::sync::Arc;
use std::time::Duration;

use quorate_actors::Fatal;
use quorate_ledger::LedgerReader;
use tokio::task::spawn_blocking;

use crate::api::Backend;

/// How often it looks for something to free.
const REVIEW: Duration = Duration::from_secs(1);

/// Runs until a step fails.
pub(super) async fn free_disk(backend: &Arc<Backend>) -> anyhow::Error {
    loop {
        let backend = backend.clone();
        match spawn_blocking(move || step(&backend)).await {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) => tokio::time::sleep(REVIEW).await,
            Ok(Err(cause)) => return cause.into(),
            Err(panic) => return panic.into(),
        }
    }
}

fn step(backend: &Backend) -> Result<bool, Fatal> {
    let Some(upkeep) = &backend.upkeep else { return Ok(false) };
    let Some(snapshot) = backend.node.snapshots().floor() else { return Ok(false) };
    // A start runs the blocks above the written state again, and the others have yet to read theirs.
    let state = backend.ledger.as_ref().map(LedgerReader::written_height);
    let readers =
        [backend.index.height(), backend.lanes_height(), backend.participation.records().height];
    let covered = readers.into_iter().chain(state).fold(snapshot, u64::min);
    let freed = upkeep.step(covered, &backend.catalog())?;
    if freed {
        let (first, whole) = (backend.archive.first_summary(), backend.archive.first_height());
        tracing::debug!(first_height = first, first_whole_height = whole, "pruned");
        backend.index.advance();
        backend.store_lanes()?;
    }
    Ok(freed)
}
