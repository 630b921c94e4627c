//! How a node is catching up.

use quorate_actors::{SyncSource, SyncStatus};
use quorate_core::{Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a node is catching up, or following through its peers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SyncReply {
    /// The last block applied.
    pub height: Height,
    /// The greatest height that a peer in good standing claims, or else this node's own.
    pub target: Height,
    /// Blocks applied in a second, over the last ten, rounded up.
    pub blocks_per_second: u64,
    /// The time to `target` at that rate.
    pub seconds_left: Option<u64>,
    /// If all peers that are ahead have pruned the next block: the lowest that one still has.
    pub pruned_below: Option<Height>,
    /// The peer through which an observer without a quorum of links reaches the validators.
    pub upstream: Option<PublicKey>,
    /// How many nodes lie between this one and a quorum of validators; none if it is cut off.
    pub distance: Option<u8>,
    /// The peers that are ahead, or have served blocks on their present link.
    pub sources: Vec<SyncSourceReply>,
}

/// A peer that blocks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SyncSourceReply {
    /// Its key.
    pub key: PublicKey,
    /// The height that it claims.
    pub height: Height,
    /// Requests that it has yet to answer.
    pub requests: usize,
    /// Blocks that it has served.
    pub blocks: u64,
    /// Whether it was silent, slow or wrong lately, and is asked only as a last resort.
    pub passed_over: bool,
}

impl From<SyncStatus> for SyncReply {
    fn from(status: SyncStatus) -> Self {
        let source = |SyncSource { key, height, requests, blocks, passed_over }| SyncSourceReply {
            key,
            height,
            requests,
            blocks,
            passed_over,
        };
        Self {
            height: status.height,
            target: status.target,
            blocks_per_second: status.blocks_per_second.ceil() as u64,
            seconds_left: status.seconds_left,
            pruned_below: status.pruned_below,
            upstream: status.upstream,
            distance: status.distance,
            sources: status.sources.into_iter().map(source).collect(),
        }
    }
}
