//! Transactions, and the blocks that hold them.

use std::sync::Arc;

use bytes::Bytes;
pub use quorate_core::join_receipts;
use quorate_core::{Block, Digest, Epoch, Height, PayloadCommitment, merkle_root};

use crate::{EpochInfo, LaneSummary, ValidatorSet};

/// A transaction that [`Admission::expiry`](crate::Admission::expiry) has accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    /// [`Digest::of`] its bytes.
    pub id: Digest,
    /// The last block time, in milliseconds since 1970, at which it may run.
    pub expiry_ms: u64,
    /// The whole transaction. Usually a slice of the batch that it came in.
    pub bytes: Bytes,
}

/// An ordered list of transactions under a Merkle root.
#[derive(Debug, PartialEq, Eq)]
pub struct Payload {
    commitment: PayloadCommitment,
    transactions: Vec<Transaction>,
}

impl Payload {
    /// Commits to `transactions`.
    pub fn new(transactions: Vec<Transaction>) -> Self {
        let bytes: usize = transactions.iter().map(|transaction| transaction.bytes.len()).sum();
        let commitment = PayloadCommitment {
            root: merkle_root(transactions.iter().map(|transaction| transaction.id)),
            count: u32::try_from(transactions.len()).unwrap_or(u32::MAX),
            bytes: u32::try_from(bytes).unwrap_or(u32::MAX),
        };
        Self { commitment, transactions }
    }

    /// What a header says of this payload.
    pub fn commitment(&self) -> PayloadCommitment {
        self.commitment
    }

    /// The transactions, in order.
    pub fn transactions(&self) -> &[Transaction] {
        &self.transactions
    }
}

/// What running a transaction gave, in the application's own encoding.
pub type Receipt = Bytes;

/// The root that a block's result gives for its transactions' receipts and its lanes.
pub fn receipts_root(receipts: &[Receipt], lanes: &[LaneSummary]) -> Digest {
    let lanes: Vec<_> = lanes.iter().map(LaneSummary::digest).collect();
    join_receipts(&transaction_receipts_root(receipts), &lanes)
}

/// The Merkle root of the hashes of `receipts`.
pub fn transaction_receipts_root(receipts: &[Receipt]) -> Digest {
    // Neighbours mostly have the same receipt, which then needs hashing only once.
    let runs = receipts.chunk_by(|left, right| left == right);
    merkle_root(runs.flat_map(|run| std::iter::repeat_n(Digest::of(&run[0]), run.len())))
}

/// A block with all that executing it gave.
#[derive(Debug, PartialEq, Eq)]
pub struct ExecutedBlock {
    /// The header and result.
    pub block: Block,
    /// [`Block::value`].
    pub value: Digest,
    /// The transactions.
    pub payload: Arc<Payload>,
    /// One for each transaction.
    pub receipts: Vec<Receipt>,
    /// The lanes that have transactions in it, by ascending id.
    pub lanes: Vec<LaneSummary>,
    /// The set whose digest the result gives, if the block ends its epoch.
    pub next_validators: Option<Box<ValidatorSet>>,
}

impl ExecutedBlock {
    /// The block's height.
    pub fn height(&self) -> Height {
        self.block.header.height
    }

    /// The epoch that this block begins, if it ends its own, which is `epoch`.
    pub fn next_epoch(&self, epoch: Epoch) -> Option<Box<EpochInfo>> {
        let validators = self.next_validators.as_deref()?.clone();
        Some(Box::new(EpochInfo { number: epoch.next(), validators, start: self.block.anchor() }))
    }
}
