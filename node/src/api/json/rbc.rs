//! The reliable broadcast's store and sessions.

use std::collections::BTreeMap;

use quorate_actors::{DataspaceId, LaneId};
use quorate_core::{Digest, Height};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sessions that this node needs, or that are not delivered and whose height is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    /// How many there are.
    pub sessions: u64,
    /// Their transactions.
    pub transactions: u64,
    /// The bytes of those.
    pub bytes: u64,
}

/// A lane's part of the backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneBacklog {
    /// The lane.
    pub lane: LaneId,
    /// Its dataspace.
    pub dataspace: DataspaceId,
    /// Its part.
    #[serde(flatten)]
    pub backlog: Backlog,
}

/// A dataspace's part of the backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DataspaceBacklog {
    /// The dataspace.
    pub dataspace: DataspaceId,
    /// Its part.
    #[serde(flatten)]
    pub backlog: Backlog,
}

/// The reply to `GET /v1/consensus/rbc`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RbcReply {
    /// How many sessions are stored.
    pub sessions: usize,
    /// How many may be.
    pub max_sessions: usize,
    /// The bytes of their payloads and chunks.
    pub stored_bytes: usize,
    /// How many there may be.
    pub max_bytes: usize,
    /// From 0 to 1: the share of the nearer of those bounds that unfinished sessions take.
    pub store_pressure: f64,
    /// How long a session is kept once this node does not need it.
    pub session_lifetime_ms: u64,
    /// Requests and READYs that wait for their session.
    pub early_messages: usize,
    /// Chunks that this node still needs.
    pub missing_chunks: usize,
    /// The whole backlog.
    pub backlog: Backlog,
    /// Each lane's part.
    pub lanes: Vec<LaneBacklog>,
    /// Each dataspace's part.
    pub dataspaces: Vec<DataspaceBacklog>,
    /// Totals since the start.
    pub counters: BTreeMap<String, u64>,
}

/// How far a session has come on this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RbcStage {
    /// It waits for the payload.
    Recovering,
    /// The block lost, or the payload came another way.
    Abandoned,
    /// It has the payload.
    Held,
    /// It has the payload, and a quorum is ready.
    Delivered,
}

/// A lane's part of a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SessionLane {
    /// The lane.
    pub lane: LaneId,
    /// Its dataspace.
    pub dataspace: DataspaceId,
    /// How many transactions it has.
    pub transactions: u32,
    /// Their bytes.
    pub bytes: u32,
}

/// One payload's broadcast.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RbcSession {
    /// The block's height.
    pub height: Height,
    /// Its epoch.
    pub epoch: u64,
    /// The view in which it was proposed, as far as this node can tell.
    pub view: u64,
    /// The Merkle root of its transactions' ids.
    pub payload_root: Digest,
    /// How many there are.
    pub transactions: u32,
    /// Their bytes.
    pub bytes: u32,
    /// The time since the session was opened.
    pub age_ms: u64,
    /// How far it has come.
    pub stage: RbcStage,
    /// Whether it counts in the [`Backlog`].
    pub backlog: bool,
    /// The chunk root that the most chunks here have.
    pub chunk_root: Option<Digest>,
    /// How many have it. With the payload, a node keeps only those that it serves.
    pub chunks: usize,
    /// How many rebuild the payload.
    pub chunks_needed: usize,
    /// How many there are.
    pub chunks_total: usize,
    /// Validators whose READY this node has.
    pub ready: usize,
    /// How many make a quorum.
    pub ready_needed: usize,
    /// What each lane has of the payload. Until it is held, this is a validator's word.
    pub lanes: Vec<SessionLane>,
}

/// The reply to `GET /v1/consensus/rbc/sessions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RbcSessionsReply {
    /// The stored sessions, by ascending height.
    pub sessions: Vec<RbcSession>,
    /// The `from` of the next page, unless this is the last.
    pub next: Option<u32>,
}
