//! The tasks that keep the node's other files up with the log, and that prune it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use quorate_actors::{Fatal, Node};
use quorate_ledger::LedgerReader;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::api::Backend;
use crate::storage::TransactionIndex;

/// A feed takes in new blocks this often, so that many small ones share each write.
const FEED_PAUSE: Duration = Duration::from_millis(100);
/// How often pruning looks for something to free.
const REVIEW: Duration = Duration::from_secs(1);

type Step<T> = fn(&Backend) -> Result<T, Fatal>;

async fn take<T: Send + 'static>(step: Step<T>, backend: &Arc<Backend>) -> Result<T> {
    let backend = backend.clone();
    Ok(spawn_blocking(move || step(&backend)).await??)
}

/// Tells the index of new blocks, for as long as the actors live.
pub(super) async fn feed_index(node: &Node, index: &TransactionIndex) -> Fatal {
    let mut tip = node.tip();
    while tip.changed().await.is_ok() {
        index.advance();
    }
    node.failure().await
}

/// Keeps something up with the tip, until that fails. Each `step` gives the height that it reaches.
pub(super) async fn feed(backend: &Arc<Backend>, step: Step<u64>) -> anyhow::Error {
    let mut tip = backend.node.tip();
    loop {
        let reached = match take(step, backend).await {
            Ok(reached) => reached,
            Err(cause) => return cause,
        };
        if tip.wait_for(|tip| tip.height > reached).await.is_err() {
            return backend.node.failure().await.into();
        }
        sleep(FEED_PAUSE).await;
    }
}

/// Runs until a step fails.
pub(super) async fn free_disk(backend: &Arc<Backend>) -> anyhow::Error {
    loop {
        match take(free_some, backend).await {
            Ok(true) => {}
            Ok(false) => sleep(REVIEW).await,
            Err(cause) => return cause,
        }
    }
}

fn free_some(backend: &Backend) -> Result<bool, Fatal> {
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
