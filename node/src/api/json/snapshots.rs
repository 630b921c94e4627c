//! The snapshots that a node holds, and the one that it is fetching.

use quorate_core::{Digest, Height};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The reply to `GET /v1/snapshots`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotsReply {
    /// `snapshots.interval_ms`; 0 if this node makes none.
    pub interval_ms: u64,
    /// Oldest first.
    pub snapshots: Vec<HeldSnapshot>,
    /// What a joiner sets `snapshots.trusted` to: the last block before the latest snapshot that
    /// ended an epoch. There is none in the first epoch, which genesis itself vouches for.
    pub trusted: Option<String>,
    /// The snapshot that is coming from peers.
    pub download: Option<SnapshotDownload>,
}

/// A snapshot that the node can serve.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldSnapshot {
    /// The height of the block after which it has the state.
    pub height: Height,
    /// That block's hash.
    pub hash: Digest,
    /// The state's root.
    pub state_root: Digest,
    /// That block's time.
    pub time_ms: u64,
    /// The size of its file.
    pub bytes: u64,
    /// Whether it came from peers.
    pub fetched: bool,
}

/// How far a download is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotDownload {
    /// The snapshot's height.
    pub height: Height,
    /// How much is here and checked.
    pub done_bytes: u64,
    /// Its size, by a peer's word.
    pub total_bytes: u64,
}
