//! Transfers between dataspaces, and a lane's commitment to them.

use bincode::{Decode, Encode};
use quorate_actors::{DataspaceId, LaneId, LaneSummary, lane_of_each};
use quorate_core::codec::CodecError;
use quorate_core::{Digest, Domain, PublicKey, merkle_root};

use crate::LedgerReceipt;

const LEAF: Domain = Domain::new("quorate settlement receipt 1");

/// Funds that one instruction moved from one dataspace to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Settlement {
    /// The instruction's position in its transaction, from 0.
    pub instruction: u16,
    /// The dataspace that they left.
    pub source: DataspaceId,
    /// The account that they left.
    pub from: PublicKey,
    /// The dataspace that they reached.
    pub destination: DataspaceId,
    /// The account that they reached.
    pub to: PublicKey,
    /// How much.
    pub amount: u64,
}

/// A settlement with the transaction that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct SettlementReceipt {
    /// The transaction's id.
    pub transaction: Digest,
    /// What it moved.
    pub settlement: Settlement,
    /// The salt of the transaction's receipt, if it ran in a restricted dataspace.
    pub salt: Option<Digest>,
}

impl SettlementReceipt {
    pub(crate) fn all_in(transaction: Digest, receipt: &[u8]) -> Result<Vec<Self>, CodecError> {
        let salt = LedgerReceipt::salt(receipt);
        let made = |&settlement| Self { transaction, settlement, salt };
        Ok(LedgerReceipt::decode(receipt)?.settlements().iter().map(made).collect())
    }
}

/// What [`LaneSummary::settlement`] is for a lane with these receipts: all zeros if it has none.
pub fn settlement_commitment(receipts: &[SettlementReceipt]) -> Digest {
    merkle_root(receipts.iter().map(|receipt| LEAF.hash(receipt)))
}

/// The settlement receipts of `lane`, from a block's `lanes` and, in the block's order, the id and
/// receipt of every one of its transactions.
pub fn settlement_receipts<'a>(
    lane: LaneId,
    lanes: &[LaneSummary],
    outcomes: impl IntoIterator<Item = (Digest, &'a [u8])>,
) -> Result<Vec<SettlementReceipt>, CodecError> {
    let mut receipts = Vec::new();
    for (summary, (id, receipt)) in lane_of_each(lanes).zip(outcomes) {
        if summary.lane == lane {
            receipts.extend(SettlementReceipt::all_in(id, receipt)?);
        }
    }
    Ok(receipts)
}
