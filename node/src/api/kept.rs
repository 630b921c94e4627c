//! What the API says of blocks that this node does not keep.

use std::sync::Arc;

use quorate_actors::Fatal;
use quorate_core::Height;

use super::error::ApiError;
use super::json::Code;
use super::{Api, Backend};

pub(super) fn gone(what: impl std::fmt::Display, first_height: Height) -> ApiError {
    let detail =
        format!("{what}: this node keeps blocks from {first_height} on; ask one that keeps more");
    ApiError::new(Code::Pruned, detail).kept_from(first_height)
}

/// For a block whose summary is kept, and whose certificate is not.
pub(super) fn uncertified(api: &Api, height: Height) -> ApiError {
    let what = format!("block {height} came with a snapshot, without its certificate");
    gone(what, api.backend.archive.first_height() - 1)
}

/// Refuses a height below the first that is kept. Genesis always is.
pub(super) fn check(api: &Api, height: Height) -> Result<(), ApiError> {
    let first = api.backend.archive.first_summary();
    if (1..first).contains(&height) {
        return Err(gone(format_args!("block {height} is not here"), first));
    }
    Ok(())
}

/// Runs `read`, which needs the block at `height`. That may be pruned at any moment.
pub(super) async fn read<T: Send + 'static>(
    api: &Arc<Api>,
    height: Height,
    read: impl FnOnce(&Backend) -> Result<T, Fatal> + Send + 'static,
) -> Result<T, ApiError> {
    let guarded = move |backend: &Backend| {
        let (outcome, first) = (read(backend), backend.archive.first_summary());
        if (1..first).contains(&height) { Ok(None) } else { outcome.map(Some) }
    };
    let outcome = api.read_stored(guarded).await?;
    outcome.ok_or_else(|| check(api, height).expect_err("the first height only grows"))
}

/// The latest expiry of a transaction that may have run in a block that is not kept.
pub(super) fn latest_forgotten_expiry(backend: &Backend) -> Result<Option<u64>, Fatal> {
    loop {
        let first = backend.archive.first_summary();
        if first == 1 {
            return Ok(None);
        }
        if let Some(summary) = backend.archive.summary(first)? {
            return Ok(Some(summary.block.header.time_ms.saturating_add(backend.replay_window_ms)));
        }
        if backend.archive.first_summary() == first {
            return Err(Fatal(format!("the log lacks block {first}")));
        }
    }
}
