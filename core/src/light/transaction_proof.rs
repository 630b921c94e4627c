//! Proofs that a block holds a transaction, and of what running it gave.
//!
//! The path of the id leads to its lane's root and not to the payload's, where its neighbours
//! would be the ids of other lanes, which may be restricted.

use super::{LightError, NO_LIMIT, split_list};
use crate::codec::{self, CodecError, List};
use crate::lanes::join_receipts_of;
use crate::merkle::root_by_siblings;
use crate::{Block, Digest, LaneId, LaneSummary, merkle_proof};

const SUMMARY_BYTES: usize = 86;

/// A block counts its transactions in 32 bits, so no tree is higher.
type Path = List<Digest, 32>;

/// A transaction's place in its block, and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed<'a> {
    /// Its lane.
    pub lane: LaneId,
    /// Its position in the block, from 0.
    pub position: u32,
    /// In the application's own encoding. [`ReceiptParts`](super::ledger::ReceiptParts) reads the
    /// ledger's.
    pub receipt: &'a [u8],
}

/// The ways from a transaction's id, and from its receipt, up to its block's receipts root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransactionProof<'a> {
    lanes: &'a [[u8; SUMMARY_BYTES]],
    lane: LaneId,
    /// The position among the lane's own transactions.
    turn: u32,
    id_path: &'a [[u8; 32]],
    receipt_path: &'a [[u8; 32]],
    receipt: &'a [u8],
}

impl<'a> TransactionProof<'a> {
    /// Passes the proof of the transaction at `turn` in `lane` to `sink`, piece by piece.
    ///
    /// `ids` are those of that lane, and `receipt_hashes` those of the whole block.
    pub fn encode(
        lanes: &[LaneSummary],
        (lane, turn): (LaneId, u32),
        ids: &[Digest],
        (receipt, receipt_hashes): (&[u8], &[Digest]),
        mut sink: impl FnMut(&[u8]),
    ) {
        let position = position_of(lanes.iter().copied(), lane, turn);
        let id_path: Path = merkle_proof(ids, turn as usize).collect();
        let receipt_path: Path = merkle_proof(receipt_hashes, position as usize).collect();
        codec::encode(&(lanes.len() as u16), &mut sink);
        lanes.iter().for_each(|summary| codec::encode(summary, &mut sink));
        codec::encode(&(lane, turn, id_path, receipt_path, receipt), sink);
    }

    /// Reads what [`Self::encode`] gave, and nothing else.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, CodecError> {
        let (lanes, rest) = split_list(bytes)?;
        let ((lane, turn), rest) = codec::decode_prefix::<_, NO_LIMIT>(rest)?;
        let (id_path, rest) = split_list(rest)?;
        let (receipt_path, rest) = split_list(rest)?;
        let receipt = codec::decode::<_, NO_LIMIT>(rest)?;
        Ok(Self { lanes, lane, turn, id_path, receipt_path, receipt })
    }

    /// Checks that `block`, which the caller knows to be committed, ran transaction `id`.
    pub fn verify(&self, block: &Block, id: &Digest) -> Result<Executed<'a>, LightError> {
        self.executed(block, id).ok_or(LightError::OtherTransaction)
    }

    fn executed(&self, block: &Block, id: &Digest) -> Option<Executed<'a>> {
        let &Self { lane, turn, receipt, .. } = self;
        let path = |siblings: &'a [[u8; 32]]| siblings.iter().copied().map(Digest);
        let own = self.summaries().find(|summary| summary.lane == lane)?;
        let ids =
            root_by_siblings(*id, turn as usize, own.transactions as usize, path(self.id_path))?;
        let position = position_of(self.summaries(), lane, turn);
        let (index, count) = (position as usize, block.header.payload.count as usize);
        let receipts =
            root_by_siblings(Digest::of(receipt), index, count, path(self.receipt_path))?;
        let lanes = self.lanes.iter().map(|encoded| LaneSummary::digest_of(encoded));
        let holds = ids == own.availability
            && join_receipts_of(&receipts, lanes) == block.result.receipts_root;
        holds.then_some(Executed { lane, position, receipt })
    }

    fn summaries(&self) -> impl Iterator<Item = LaneSummary> {
        // Any bytes of this length are a summary.
        self.lanes.iter().filter_map(|bytes| codec::decode::<_, SUMMARY_BYTES>(bytes).ok())
    }
}

/// A block takes one transaction from each lane in turn, by ascending id, until the lanes run out.
fn position_of(lanes: impl Iterator<Item = LaneSummary>, lane: LaneId, turn: u32) -> u32 {
    let earlier = |other: LaneSummary| {
        other.transactions.min(turn.saturating_add((other.lane < lane).into()))
    };
    lanes.map(earlier).fold(0, u32::saturating_add)
}
