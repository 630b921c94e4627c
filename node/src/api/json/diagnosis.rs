//! What is wrong with a node, and what it has been doing.

use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How bad a finding is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It keeps this node from committing, or is about to.
    Error,
    /// The chain bears it, with less to spare.
    Warning,
}

/// The kind of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// Too few validators are reachable and voting.
    TooFewValidators,
    /// A peer does not answer.
    PeerUnreachable,
    /// A peer or node started from another genesis.
    OtherGenesis,
    /// A peer answers, but no link is made.
    LinkRefused,
    /// A linked validator casts no votes, or is far behind.
    ValidatorAbsent,
    /// Clocks differ by more than the chain allows.
    ClockSkew,
    /// The disk is full.
    DiskFull,
    /// The disk is nearly full.
    DiskLow,
    /// A node computes other results than the network.
    Diverged,
    /// This validator's lease is lost.
    LeaseLost,
    /// The node is starting or catching up.
    NotReady,
    /// There is a quorum, but view after view ends without a block.
    Stalled,
    /// A validator has provably misbehaved.
    Misbehaviour,
    /// No process runs the home.
    Stopped,
    /// The node's API can't be asked.
    NoAnswer,
    /// The home's files or ports can't be used.
    CannotStart,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Its kind.
    pub code: Trouble,
    /// How bad it is.
    pub severity: Severity,
    /// The peer that it concerns, if it is not the node itself.
    pub peer: Option<PublicKey>,
    /// What is wrong, for people.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
}

/// The reply to `GET /v1/diagnosis`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiagnosisReply {
    /// Errors, then warnings. It is empty when all is well.
    pub findings: Vec<Finding>,
}

/// A view that the node gave up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastViewChange {
    /// When, by the node's clock.
    pub time_ms: u64,
    /// The epoch.
    pub epoch: u64,
    /// The view.
    pub view: u64,
    /// Its leader, if the epoch is the present one.
    pub leader: Option<PublicKey>,
    /// Why, as in the event `view_change`.
    pub reason: String,
}

/// The reply to `GET /v1/consensus/activity`. Two of them give rates and a mean latency.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ActivityReply {
    /// The node's clock.
    pub now_ms: u64,
    /// When the totals began.
    pub since_ms: u64,
    /// Blocks committed.
    pub blocks: u64,
    /// Their transactions.
    pub transactions: u64,
    /// Those of the blocks that were made after `since_ms`.
    pub timed_blocks: u64,
    /// The times from those blocks' `time_ms` to their commits on this node, added up.
    pub latency_ms: u64,
    /// Views given up.
    pub view_changes: u64,
    /// The last 64 of them, newest first.
    pub recent_view_changes: Vec<PastViewChange>,
}
