//! What the actors ask of storage. [`log`](crate::log) is the implementation that ships.

use std::sync::Arc;
use std::time::Duration;

use bincode::{Decode, Encode};
use bytes::Bytes;
use quorate_core::{Block, Digest, Epoch, Height, merkle_root};

use crate::{
    Certificate, EpochEnd, EpochInfo, ExecutedBlock, Fatal, LaneId, LaneSummary, Receipt, Safety,
    receipts_root,
};

/// A commit certificate with the epoch whose validators signed it.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct CommitProof {
    /// The epoch.
    pub epoch: Epoch,
    /// The certificate.
    pub certificate: Box<Certificate>,
}

/// The blocks that one certificate commits.
#[derive(Clone, Debug)]
pub struct Commit {
    /// From the first above the previous commit up to the certified one; at most
    /// `DEPTH` of them.
    pub blocks: Vec<Arc<ExecutedBlock>>,
    /// Certifies the last of them.
    pub proof: CommitProof,
    /// The epoch that the last of them begins, if it ends its own.
    pub next_epoch: Option<Box<EpochInfo>>,
}

/// What storage held at a start.
#[derive(Clone, Debug, Default)]
pub struct Recovered {
    /// The latest [`Commit::next_epoch`]; `None` in the epoch of genesis.
    pub epoch: Option<Box<EpochInfo>>,
    /// The last committed block, and its certificate.
    pub last_commit: Option<(Block, CommitProof)>,
    /// The latest safety record; `None` if there was none, or it may have been lost.
    pub safety: Option<Box<Safety>>,
    /// The blocks written with that record that lie above the last commit, oldest first.
    pub chain: Vec<Arc<ExecutedBlock>>,
}

/// The writing side. Writes are atomic and ordered: after a crash, some prefix of them is there,
/// and it includes all that was synced. An error stops the node.
pub trait Storage: Send + Unpin + 'static {
    /// Writes `safety` together with `chain`, the uncommitted blocks of its `high`, oldest first.
    fn write_safety(&mut self, safety: &Safety, chain: &[Arc<ExecutedBlock>]) -> Result<(), Fatal>;

    /// Writes a commit. The [`Archive`] shows it as soon as this returns.
    fn write_commit(&mut self, commit: &Commit) -> Result<(), Fatal>;

    /// Returns once everything written so far would survive a power cut.
    fn sync(&mut self) -> Result<(), Fatal>;

    /// How long to gather further writes before the next sync that a vote waits for.
    fn sync_delay(&mut self) -> Duration {
        Duration::ZERO
    }
}

impl Storage for Box<dyn Storage> {
    fn write_safety(&mut self, safety: &Safety, chain: &[Arc<ExecutedBlock>]) -> Result<(), Fatal> {
        (**self).write_safety(safety, chain)
    }

    fn write_commit(&mut self, commit: &Commit) -> Result<(), Fatal> {
        (**self).write_commit(commit)
    }

    fn sync(&mut self) -> Result<(), Fatal> {
        (**self).sync()
    }

    fn sync_delay(&mut self) -> Duration {
        (**self).sync_delay()
    }
}

/// What a committed block records of one transaction, besides its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// Its id.
    pub id: Digest,
    /// Its expiry.
    pub expiry_ms: u64,
    /// Its receipt.
    pub receipt: Receipt,
}

/// A committed block without its transactions' bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockSummary {
    /// The header and result.
    pub block: Block,
    /// One for each transaction, in order.
    pub outcomes: Vec<Outcome>,
    /// The lanes that have transactions in it, by ascending id.
    pub lanes: Vec<LaneSummary>,
}

impl BlockSummary {
    /// Whether its ids, receipts and lanes are those that its block commits to.
    pub(crate) fn is_whole(&self) -> bool {
        let Self { block, outcomes, lanes } = self;
        let receipts: Vec<_> = outcomes.iter().map(|outcome| outcome.receipt.clone()).collect();
        outcomes.len() == block.header.payload.count as usize
            && merkle_root(outcomes.iter().map(|outcome| outcome.id)) == block.header.payload.root
            && receipts_root(&receipts, lanes) == block.result.receipts_root
    }
}

/// The reading side: committed blocks. Calls that return a `Result` may block on the disk. Each
/// gives `None` for what is not committed or no longer kept, and an error for damage.
pub trait Archive: Send + Sync + 'static {
    /// The height of the last commit written.
    fn height(&self) -> Height;

    /// The lowest height from which all blocks are kept whole. It only grows.
    fn first_height(&self) -> Height {
        1
    }

    /// The lowest height whose summary is kept. It only grows, and is at most
    /// [`first_height`](Self::first_height).
    fn first_summary(&self) -> Height {
        1
    }

    /// The block at `height`, whole.
    fn block(&self, height: Height) -> Result<Option<Arc<ExecutedBlock>>, Fatal>;

    /// The block at `height`, without reading its payload.
    fn summary(&self, height: Height) -> Result<Option<BlockSummary>, Fatal>;

    /// The certificate by which `height` was committed: its own, or a descendant's. A node that
    /// started from a snapshot has none below the snapshot's block.
    fn proof(&self, height: Height) -> Result<Option<CommitProof>, Fatal>;

    /// How `epoch` ended, if it has. This is kept for good.
    fn epoch_end(&self, epoch: Epoch) -> Result<Option<EpochEnd>, Fatal>;

    /// The bytes of each transaction of a block whose summary is kept, where they are too.
    fn bodies(&self, height: Height) -> Result<Option<Vec<Option<Bytes>>>, Fatal> {
        Ok(self.block(height)?.map(|block| {
            block.payload.transactions().iter().map(|it| Some(it.bytes.clone())).collect()
        }))
    }

    /// The height up to which the bytes of `lane`'s transactions have been dropped.
    fn dropped_through(&self, lane: LaneId) -> Result<Height, Fatal> {
        let _ = lane;
        Ok(0)
    }
}
