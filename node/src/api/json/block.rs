//! Blocks, and the stream of events.

use quorate_actors::{Certificate, CommitProof, LaneId, MAX_VALIDATORS, Validator, VoteSignature};
use quorate_core::{
    Anchor, Ballot, Block, BlockResult, BlsKey, Digest, Epoch, Header, Height, PayloadCommitment,
    Phase, PublicKey, Signers, ValidatorIndex, View, Votes,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DataspacePart, LanePart, vote_signature};

/// What a block's leader chose: a [`Header`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockHeader {
    /// One more than the parent's.
    pub height: Height,
    /// The parent's hash.
    pub parent: Digest,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The leader that made the block, by position in its epoch's set.
    pub proposer: ValidatorIndex,
    /// The Merkle root of the transactions' ids.
    pub payload_root: Digest,
    /// How many transactions there are.
    pub payload_count: u32,
    /// Their sizes, added up.
    pub payload_bytes: u32,
}

impl From<Header> for BlockHeader {
    fn from(Header { height, parent, time_ms, proposer, payload }: Header) -> Self {
        let PayloadCommitment { root: payload_root, count: payload_count, bytes: payload_bytes } =
            payload;
        Self { height, parent, time_ms, proposer, payload_root, payload_count, payload_bytes }
    }
}

impl From<BlockHeader> for Header {
    fn from(header: BlockHeader) -> Self {
        let BlockHeader { height, parent, time_ms, proposer, .. } = header;
        let payload = PayloadCommitment {
            root: header.payload_root,
            count: header.payload_count,
            bytes: header.payload_bytes,
        };
        Self { height, parent, time_ms, proposer, payload }
    }
}

/// What executing a block gave: a [`BlockResult`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockOutcome {
    /// The application's state after the block.
    pub state_root: Digest,
    /// Covers the receipts and the lanes' totals.
    pub receipts_root: Digest,
    /// The digest of the next validator set, if the block ends its epoch.
    pub next_validators: Option<Digest>,
}

impl From<BlockResult> for BlockOutcome {
    fn from(BlockResult { state_root, receipts_root, next_validators }: BlockResult) -> Self {
        Self { state_root, receipts_root, next_validators }
    }
}

impl From<BlockOutcome> for BlockResult {
    fn from(BlockOutcome { state_root, receipts_root, next_validators }: BlockOutcome) -> Self {
        Self { state_root, receipts_root, next_validators }
    }
}

/// The keys of a [`Validator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValidatorKeys {
    /// Its node's key.
    pub key: PublicKey,
    /// The key of its votes, in the mode `npos` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bls_key: Option<BlsKey>,
}

impl From<Validator> for ValidatorKeys {
    fn from(Validator { node: key, bls: bls_key }: Validator) -> Self {
        Self { key, bls_key }
    }
}

impl From<ValidatorKeys> for Validator {
    fn from(ValidatorKeys { key: node, bls_key: bls }: ValidatorKeys) -> Self {
        Self { node, bls }
    }
}

/// One validator's commit vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vote {
    /// Its position in the epoch's set.
    pub validator: ValidatorIndex,
    /// Its signature.
    #[serde(with = "vote_signature")]
    #[schemars(with = "super::HexText")]
    pub signature: VoteSignature,
}

/// A quorum of commit votes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitCertificate {
    /// The epoch whose validators signed.
    pub epoch: u64,
    /// The view in which they did.
    pub view: u64,
    /// The certified block's height. It may be a descendant's, whose parents lead back.
    pub height: Height,
    /// The certified block's hash.
    pub value: Digest,
    /// The votes, by ascending validator, in the mode `permissioned`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<Vote>,
    /// Their sum, in the mode `npos`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Aggregate>,
}

/// Commit votes, added up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    /// The voters, as the hex of a [`Signers`] bitmap.
    pub bitmap: String,
    /// The sum of their signatures.
    #[serde(with = "vote_signature")]
    #[schemars(with = "super::HexText")]
    pub signature: VoteSignature,
}

impl From<&CommitProof> for CommitCertificate {
    fn from(CommitProof { epoch, certificate }: &CommitProof) -> Self {
        let Ballot { view, height, value } = certificate.ballot;
        let votes = certificate.votes.each().iter();
        let signatures =
            votes.map(|&(validator, signature)| Vote { validator, signature }).collect();
        let aggregate = match &certificate.votes {
            Votes::Each(_) => None,
            Votes::Aggregate(signers, sum) => {
                Some(Aggregate { bitmap: hex::encode(signers.bitmap()), signature: *sum })
            }
        };
        Self { epoch: epoch.0, view: view.0, height, value, signatures, aggregate }
    }
}

impl CommitCertificate {
    /// The form that the core verifies; `None` if no certificate has such votes.
    pub fn to_proof(&self) -> Option<CommitProof> {
        let ballot = Ballot { view: View(self.view), height: self.height, value: self.value };
        let votes = match (&self.aggregate, self.signatures.len()) {
            (None, ..=MAX_VALIDATORS) => {
                self.signatures.iter().map(|vote| (vote.validator, vote.signature)).collect()
            }
            (Some(Aggregate { bitmap, signature }), 0) => {
                Votes::Aggregate(Signers::from_bitmap(&hex::decode(bitmap).ok()?)?, *signature)
            }
            _ => return None,
        };
        let certificate = Box::new(Certificate { phase: Phase::Commit, ballot, votes });
        Some(CommitProof { epoch: Epoch(self.epoch), certificate })
    }
}

/// The reply to `GET /v1/blocks/{height}`. Height 0 is genesis, which has no parent, header,
/// result or certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockReply {
    /// Its height.
    pub height: Height,
    /// Its value: the hash of header and result together.
    pub hash: Digest,
    /// The parent's hash.
    pub parent: Option<Digest>,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The application's state after it.
    pub state_root: Digest,
    /// The ids of its transactions, in order, except those of `hidden_lanes`.
    pub transactions: Vec<Digest>,
    /// The totals of each lane that has transactions in it.
    pub lanes: Vec<LanePart>,
    /// The totals of their dataspaces.
    pub dataspaces: Vec<DataspacePart>,
    /// Those of the lanes whose dataspace is restricted, unless the request has its token.
    pub hidden_lanes: Vec<LaneId>,
    /// Those of the lanes whose transactions' bytes this node has dropped.
    pub dropped_lanes: Vec<LaneId>,
    /// The Merkle root of its transactions' receipts. With `lanes` it gives the receipts root.
    pub transaction_receipts_root: Digest,
    /// What the leader chose.
    pub header: Option<BlockHeader>,
    /// What executing it gave.
    pub result: Option<BlockOutcome>,
    /// The certificate by which it was committed.
    pub certificate: Option<CommitCertificate>,
}

impl BlockReply {
    /// Height 0.
    pub fn genesis(start: Anchor, state_root: Digest) -> Self {
        Self {
            height: start.height,
            hash: start.value,
            parent: None,
            time_ms: start.time_ms,
            state_root,
            transactions: Vec::new(),
            lanes: Vec::new(),
            dataspaces: Vec::new(),
            hidden_lanes: Vec::new(),
            dropped_lanes: Vec::new(),
            transaction_receipts_root: Digest::ZERO,
            header: None,
            result: None,
            certificate: None,
        }
    }

    /// The block whose [`Block::value`] must equal `hash`; `None` for genesis.
    pub fn block(&self) -> Option<Block> {
        Some(Block { header: self.header?.into(), result: self.result?.into() })
    }
}

/// The query of `GET /v1/events`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventsQuery {
    /// The first height to send. Without it, the next block is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Height>,
}

/// The data of a `block` event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockEvent {
    /// Its height, which is also the event's id.
    pub height: Height,
    /// Its value.
    pub hash: Digest,
    /// The parent's hash; genesis has none.
    pub parent: Option<Digest>,
    /// Milliseconds since 1970.
    pub time_ms: u64,
    /// The application's state after it.
    pub state_root: Digest,
    /// The ids of its transactions, in order.
    pub transactions: Vec<Digest>,
}

/// The data of a `view_change` event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ViewChangeEvent {
    /// The epoch.
    pub epoch: u64,
    /// The view that this node gave up.
    pub view: u64,
    /// Why, as [`Reason::name`](quorate_core::Reason::name).
    pub reason: String,
}
