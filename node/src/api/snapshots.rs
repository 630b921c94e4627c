//! `GET /v1/snapshots`, and the same figures as metrics.

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use quorate_actors::snapshot::{Origin, Shelf, Snapshot, TrustedBlock};
use quorate_actors::{ConsensusStatus, NotReady};
use quorate_core::Epoch;

use super::Shared;
use super::error::{ApiError, InQuery, NoQuery};
use super::json::{HeldSnapshot, SnapshotDownload, SnapshotsReply};

pub(super) async fn status(
    State(api): Shared,
    _: InQuery<NoQuery>,
) -> Result<Json<SnapshotsReply>, ApiError> {
    let download = download(&api.backend.node.status().await?);
    let shelf = api.backend.node.snapshots();
    let held = shelf.all();
    let ended = held.last().and_then(|latest| latest.head.proof.epoch.0.checked_sub(1));
    let end = api.read_stored(move |backend| {
        ended.map_or(Ok(None), |epoch| backend.archive.epoch_end(Epoch(epoch)))
    });
    let trusted = end.await?.map(|end| end.block.anchor());
    Ok(Json(SnapshotsReply {
        interval_ms: shelf.settings().interval.unwrap_or_default().as_millis() as u64,
        snapshots: held.iter().map(|snapshot| describe(snapshot)).collect(),
        trusted: trusted.map(|it| TrustedBlock { height: it.height, value: it.value }.to_string()),
        download,
    }))
}

fn describe(Snapshot { head, file }: &Snapshot) -> HeldSnapshot {
    HeldSnapshot {
        height: head.block.header.height,
        hash: head.block.value(),
        state_root: head.block.result.state_root,
        time_ms: head.block.header.time_ms,
        bytes: file.bytes(),
        fetched: file.origin() == Origin::Fetched,
    }
}

fn download(status: &ConsensusStatus) -> Option<SnapshotDownload> {
    let Err(NotReady::Joining { height, done_bytes, total_bytes }) = status.ready else {
        return None;
    };
    Some(SnapshotDownload { height, done_bytes, total_bytes })
}

pub(super) fn register(registry: &mut Registry, shelf: &Shelf, status: &ConsensusStatus) {
    let held = shelf.all();
    let (done, total) = download(status).map_or((0, 0), |it| (it.done_bytes, it.total_bytes));
    for (name, help, value) in [
        ("height", "The latest snapshot's height", held.last().map_or(0, |it| it.height())),
        ("files", "Snapshots held", held.len() as u64),
        ("stored_bytes", "Their size", held.iter().map(|it| it.file.bytes()).sum()),
        ("download_done_bytes", "What is here of the snapshot that peers are sending", done),
        ("download_bytes", "That snapshot's size", total),
    ] {
        registry.register(name, help, ConstGauge::new(value as f64));
    }
}
