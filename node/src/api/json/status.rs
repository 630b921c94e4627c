//! Where the node and consensus stand.

use quorate_actors::Limits;
use quorate_core::{Chain, ChainId, Digest, Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::home::{ApplicationKind, ChainLimits};

/// The part that a node plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// In the validator set, and voting.
    Validator,
    /// In the validator set, but it casts no vote because its lease is lost.
    Mute,
    /// Not in the validator set.
    Observer,
}

impl From<quorate_actors::Role> for Role {
    fn from(role: quorate_actors::Role) -> Self {
        match role {
            quorate_actors::Role::Validator => Self::Validator,
            quorate_actors::Role::Mute => Self::Mute,
            quorate_actors::Role::Observer => Self::Observer,
        }
    }
}

/// The reply to `GET /v1/status`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StatusReply {
    /// The chain's name.
    pub chain_id: ChainId,
    /// The hash of its genesis.
    pub genesis_hash: Digest,
    /// Its state machine.
    pub application: ApplicationKind,
    /// This node's key.
    pub node: PublicKey,
    /// This node's release.
    pub version: String,
    /// This node's part.
    pub role: Role,
    /// Whether `/readyz` answers 200.
    pub ready: bool,
    /// The epoch.
    pub epoch: u64,
    /// The view.
    pub view: u64,
    /// The last block's height.
    pub height: Height,
    /// The first height that it keeps; 1 unless it prunes or started from a snapshot.
    pub first_height: Height,
    /// The height from which it has every transaction's bytes too, and serves blocks to peers.
    pub first_whole_height: Height,
    /// The last block's hash.
    pub hash: Digest,
    /// The state after it.
    pub state_root: Digest,
    /// The last block's time. On an idle chain it is old.
    pub time_ms: u64,
    /// This node's clock, from which a transaction's expiry should be counted.
    pub now_ms: u64,
    /// How many validators the epoch has.
    pub validators: usize,
    /// How many peers this node has links to.
    pub peers: usize,
    /// How many transactions wait for a block.
    pub pending: usize,
    /// The least price of a TEU; 0 on a permissioned chain.
    #[serde(with = "super::amount")]
    #[schemars(with = "super::amount::Amount")]
    pub min_fee: u64,
    /// The chain's present limits.
    #[serde(with = "ChainLimits")]
    pub limits: Limits,
}

impl StatusReply {
    /// The chain that a transaction must name.
    pub fn chain(&self) -> Chain {
        Chain { id: self.chain_id.clone(), genesis: self.genesis_hash }
    }
}

/// A linked peer, by its own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PeerReply {
    /// Its key.
    pub key: PublicKey,
    /// Its last commit.
    pub height: Height,
    /// Its view.
    pub view: u64,
    /// Whether it is a validator that can vote.
    pub voting: bool,
    /// How far its clock is ahead of this node's, not allowing for the link's delay.
    pub clock_offset_ms: i64,
}

/// Misbehaviour that the node has proof of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceReply {
    /// The validator.
    pub offender: PublicKey,
    /// What it did, as [`Offence::name`](quorate_core::Offence::name).
    pub offence: String,
    /// The epoch in which it did.
    pub epoch: u64,
    /// The view of the first of its two statements.
    pub view: u64,
    /// The canonical encoding of the [`Evidence`](quorate_core::Evidence).
    #[serde(with = "hex")]
    #[schemars(with = "super::HexText")]
    pub hex: Vec<u8>,
}

/// The reply to `GET /v1/consensus/status`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConsensusReply {
    /// This node's part.
    pub role: Role,
    /// Whether it should be given requests.
    pub ready: bool,
    /// Why not.
    pub not_ready: Option<String>,
    /// The epoch.
    pub epoch: u64,
    /// The view.
    pub view: u64,
    /// The last block's height.
    pub height: Height,
    /// How many blocks it is behind its peers.
    pub lag: u64,
    /// How many domains, claims and votes its state has; none if the application has no names.
    pub names: Option<quorate_ledger::NameCounts>,
    /// The view's leader.
    pub leader: PublicKey,
    /// The view of the highest prepared block that it holds.
    pub high_view: u64,
    /// The present view timeout.
    pub view_timeout_ms: u64,
    /// The epoch's validators, in order.
    pub validators: Vec<PublicKey>,
    /// The peers that it has links to.
    pub peers: Vec<PeerReply>,
    /// How many guests have links to it.
    pub guests: usize,
    /// How it is catching up.
    pub sync: super::SyncReply,
    /// The first proof against each offender since the start.
    pub evidence: Vec<EvidenceReply>,
    /// Conditions that the operator should look into.
    pub warnings: Vec<String>,
}

/// The query of `GET /readyz`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadyQuery {
    /// Answer 503 on a mute validator too, which serves clients but adds nothing to a quorum.
    pub voting: bool,
}

/// The 200 reply to `GET /livez` and `GET /readyz`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HealthReply {
    /// `live` or `ready`.
    pub status: String,
}

/// Who collects the votes of one view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ViewCollectors {
    /// The view.
    pub view: u64,
    /// Its collectors, the next view's leader first; none if votes go to everyone.
    pub collectors: Vec<PublicKey>,
}

/// The reply to `GET /v1/consensus/collectors`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CollectorsReply {
    /// Whether votes go to collectors, rather than to everyone.
    pub in_use: bool,
    /// How many collect in each view, when they are in use.
    pub collectors: u16,
    /// The smallest validator set that has collectors.
    pub collectors_from_validators: u16,
    /// The size of this epoch's set.
    pub validators: usize,
    /// The epoch.
    pub epoch: u64,
    /// The present view and the next few.
    pub views: Vec<ViewCollectors>,
}
