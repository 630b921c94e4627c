//! How validators have behaved: recorded offences, and each one's proposals and votes.

use quorate_core::{Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The query of `GET /v1/evidence`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OffencesQuery {
    /// The number of the first to give. By default, they end with the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<u64>,
    /// The most to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MAX_PAGE))]
    pub limit: Option<u64>,
}

/// An offence that the chain has recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedOffence {
    /// Its place among all, from 0.
    pub number: u64,
    /// The validator.
    pub offender: PublicKey,
    /// What it did, as [`Offence::name`](quorate_core::Offence::name).
    pub offence: String,
    /// The epoch in which it did.
    pub epoch: u64,
    /// The view of the first of its two statements.
    pub view: u64,
    /// The block that recorded it.
    pub height: Height,
    /// That block's time.
    pub time_ms: u64,
    /// The validator that reported it.
    pub reporter: PublicKey,
    /// The amount that the offender and its backers lost; `None` on a permissioned chain.
    pub slashed: Option<String>,
    /// The canonical encoding of the [`Evidence`](quorate_core::Evidence).
    #[serde(with = "hex")]
    #[schemars(with = "super::HexText")]
    pub hex: Vec<u8>,
}

/// The reply to `GET /v1/evidence`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OffencesReply {
    /// How many offences the chain has recorded.
    pub count: u64,
    /// Those asked for, oldest first.
    pub evidence: Vec<RecordedOffence>,
    /// The `from` of the next page, unless this is the last.
    pub next: Option<u64>,
}

/// The query of `GET /v1/consensus/participation`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ParticipationQuery {
    /// The most epochs to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = crate::storage::RECORDED_EPOCHS))]
    pub epochs: Option<usize>,
}

/// What one validator has done in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ValidatorParticipation {
    /// Its node's key.
    pub key: PublicKey,
    /// The committed blocks that it made.
    pub proposed: u64,
    /// Its turns that neither made a committed block nor brought an earlier one to its commit.
    pub missed: u64,
    /// The commit certificates of the answering node that hold its vote.
    pub votes: u64,
}

/// One epoch's validators, and what they have done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EpochParticipation {
    /// The epoch.
    pub epoch: u64,
    /// The first block counted: the epoch's first, unless the node never had that one.
    pub first_height: Height,
    /// How many blocks are counted.
    pub blocks: u64,
    /// The certificates that committed them.
    pub certificates: u64,
    /// In the order in which they lead.
    pub validators: Vec<ValidatorParticipation>,
}

/// The reply to `GET /v1/consensus/participation`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParticipationReply {
    /// The last block that is counted.
    pub height: Height,
    /// The present epoch, then earlier ones.
    pub epochs: Vec<EpochParticipation>,
}
