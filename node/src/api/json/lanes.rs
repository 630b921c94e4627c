//! Lanes: their parts of blocks, their queues, and their relay envelopes.

use quorate_actors::{DataspaceId, LaneId, LaneSummary};
use quorate_core::{Block, ChainId, Digest, Height, PublicKey, Signature};
use quorate_ledger::{Dataspace, LaneEntry, RetiredLane, SettlementReceipt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BlockHeader, BlockOutcome, CommitCertificate, SettlementJson};

/// One lane's part of one block: a [`LaneSummary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LanePart {
    /// The lane.
    pub lane: LaneId,
    /// Its dataspace.
    pub dataspace: DataspaceId,
    /// How many faulty members that dataspace's relay committee tolerates, at most.
    pub fault_tolerance: u16,
    /// How many transactions it has in the block.
    pub transactions: u32,
    /// How many chunks their bytes fill.
    pub chunks: u32,
    /// Their sizes, added up.
    pub bytes: u32,
    /// Their costs, added up.
    pub teu: u64,
    /// The Merkle root of their ids.
    pub availability: Digest,
    /// The Merkle root of their settlement receipts.
    pub settlement: Digest,
}

impl From<LaneSummary> for LanePart {
    fn from(summary: LaneSummary) -> Self {
        let LaneSummary {
            lane,
            dataspace,
            fault_tolerance,
            transactions,
            bytes,
            teu,
            availability,
            settlement,
        } = summary;
        let chunks = summary.chunks();
        Self {
            lane,
            dataspace,
            fault_tolerance,
            transactions,
            chunks,
            bytes,
            teu,
            availability,
            settlement,
        }
    }
}

impl LanePart {
    /// The summary, unless `chunks` does not follow from `bytes`.
    pub fn summary(&self) -> Option<LaneSummary> {
        let Self {
            lane,
            dataspace,
            fault_tolerance,
            transactions,
            chunks,
            bytes,
            teu,
            availability,
            settlement,
        } = *self;
        let summary = LaneSummary {
            lane,
            dataspace,
            fault_tolerance,
            transactions,
            bytes,
            teu,
            availability,
            settlement,
        };
        (summary.chunks() == chunks).then_some(summary)
    }
}

/// The totals of one dataspace's lanes in one block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DataspacePart {
    /// The dataspace.
    pub dataspace: DataspaceId,
    /// Transactions.
    pub transactions: u32,
    /// Chunks.
    pub chunks: u32,
    /// Bytes.
    pub bytes: u32,
    /// TEU.
    pub teu: u64,
}

impl DataspacePart {
    /// Adds up `lanes`, by ascending dataspace.
    pub fn all_of(lanes: &[LaneSummary]) -> Vec<Self> {
        let mut parts = std::collections::BTreeMap::new();
        for lane in lanes {
            let part = parts
                .entry(lane.dataspace)
                .or_insert(Self { dataspace: lane.dataspace, ..Self::default() });
            part.transactions = part.transactions.saturating_add(lane.transactions);
            part.chunks = part.chunks.saturating_add(lane.chunks());
            part.bytes = part.bytes.saturating_add(lane.bytes);
            part.teu = part.teu.saturating_add(lane.teu);
        }
        parts.into_values().collect()
    }
}

/// A lane, and how it is doing on this node. Totals are since the node's start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneReport {
    /// Its entry in the catalog.
    pub lane: LaneEntry,
    /// Its pending transactions, from all nodes.
    pub pending: usize,
    /// Their bytes.
    pub pending_bytes: usize,
    /// Their TEU.
    pub pending_teu: u64,
    /// How many transactions of this node's own clients its queue holds.
    pub queued: usize,
    /// How many it may hold.
    pub queue_limit: usize,
    /// Transactions committed.
    pub transactions: u64,
    /// Their chunks.
    pub chunks: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their TEU.
    pub teu: u64,
    /// Payloads built here that left transactions for later because of its capacity.
    pub deferrals: u64,
    /// Transactions refused because the queue, or their signer's share of it, was full.
    pub refused: u64,
}

/// The reply to `GET /v1/consensus/lanes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LanesReply {
    /// The catalog's revision.
    pub revision: u64,
    /// The lanes that take transactions.
    pub lanes: Vec<LaneReport>,
    /// Those that no longer do.
    pub retired: Vec<RetiredLane>,
    /// The dataspaces.
    pub dataspaces: Vec<Dataspace>,
}

/// The query of `GET /v1/lanes/{lane}/blocks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LaneBlocksQuery {
    /// The lowest height to give; 0 for the first that the node keeps.
    pub from: Height,
    /// The most blocks to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = super::MAX_PAGE))]
    pub limit: Option<usize>,
}

/// A block in which a lane has transactions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneBlockReply {
    /// Its height.
    pub height: Height,
    /// Its value.
    pub hash: Digest,
    /// The lane's totals and commitments.
    pub totals: LanePart,
    /// The ids of the lane's transactions, in order.
    pub transactions: Vec<Digest>,
}

/// The reply to `GET /v1/lanes/{lane}/blocks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneBlocksReply {
    /// The lane's id.
    pub lane: LaneId,
    /// The first height that the node keeps.
    pub first_height: Height,
    /// The height up to which its history was read.
    pub height: Height,
    /// Its blocks, oldest first.
    pub blocks: Vec<LaneBlockReply>,
    /// The `from` of the next page, unless this is the last.
    pub next: Option<Height>,
}

/// A header with its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BareBlock {
    /// What the leader chose.
    pub header: BlockHeader,
    /// What executing it gave.
    pub result: BlockOutcome,
}

impl From<Block> for BareBlock {
    fn from(Block { header, result }: Block) -> Self {
        Self { header: header.into(), result: result.into() }
    }
}

impl From<BareBlock> for Block {
    fn from(BareBlock { header, result }: BareBlock) -> Self {
        Self { header: header.into(), result: result.into() }
    }
}

/// The reply to `GET /v1/epochs/{epoch}`: the proof of how that epoch began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EpochChange {
    /// The last block of the epoch before.
    pub block: BareBlock,
    /// Its commit certificate.
    pub certificate: CommitCertificate,
    /// The validators that it names.
    pub validators: Vec<super::ValidatorKeys>,
}

/// Funds that left a dataspace, with their transaction: a [`SettlementReceipt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RelayedSettlement {
    /// The transaction's id.
    pub transaction: Digest,
    /// What it moved.
    pub settlement: SettlementJson,
    /// The salt of its receipt, if it ran in a restricted dataspace.
    pub salt: Option<Digest>,
}

impl From<SettlementReceipt> for RelayedSettlement {
    fn from(SettlementReceipt { transaction, settlement, salt }: SettlementReceipt) -> Self {
        Self { transaction, settlement: settlement.into(), salt }
    }
}

impl From<RelayedSettlement> for SettlementReceipt {
    fn from(RelayedSettlement { transaction, settlement, salt }: RelayedSettlement) -> Self {
        Self { transaction, settlement: settlement.into(), salt }
    }
}

/// A member of a relay committee, and its signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RelaySignature {
    /// The validator.
    pub key: PublicKey,
    /// Its signature on the [`RelayClaim`](quorate_actors::RelayClaim).
    pub signature: Signature,
}

/// The version of [`RelayEnvelope`].
pub const RELAY_VERSION: u32 = 1;

/// One lane's part of one block, with all that it takes to check it against genesis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RelayEnvelope {
    /// [`RELAY_VERSION`].
    pub version: u32,
    /// The chain's name.
    pub chain_id: ChainId,
    /// The hash of its genesis.
    pub genesis_hash: Digest,
    /// How each epoch began, from epoch 1 up to the block's.
    pub epochs: Vec<EpochChange>,
    /// The block.
    pub block: BareBlock,
    /// The blocks above it, up to the certified one.
    pub descendants: Vec<BareBlock>,
    /// The commit certificate.
    pub certificate: CommitCertificate,
    /// The lane's totals, availability commitment and settlement commitment.
    pub lane: LanePart,
    /// The digests of all the block's lanes. With the next field they give its receipts root.
    pub lane_digests: Vec<Digest>,
    /// The Merkle root of the receipts of the block's transactions.
    pub transaction_receipts_root: Digest,
    /// The receipts under the lane's settlement commitment.
    pub settlements: Vec<RelayedSettlement>,
    /// As many of the relay committee's signatures as it needs, by ascending key.
    pub signatures: Vec<RelaySignature>,
}
