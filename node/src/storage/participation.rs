//! Each validator's record of proposals and votes in the recent epochs.
//!
//! It follows the archive off the commit path. Its file only spares a start from reading those
//! epochs' blocks again, and is rebuilt from them if anything in it is amiss.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bincode::{Decode, Encode};
use quorate_actors::{Archive, CommitProof, EpochInfo, Fatal, ValidatorSet, to_bytes};
use quorate_core::{Block, Digest, Epoch, Header, Height, PublicKey, ValidatorIndex, View, codec};

use super::lanes::{checked, checksummed};

/// The most epochs that are kept. The oldest goes.
pub const RECORDED_EPOCHS: usize = 16;

const VERSION: u8 = 1;
const FILE: &str = "participation";
const MAX_FILE_BYTES: usize = 1 << 20;
/// The file is written this often while the chain grows. A restart follows the rest again.
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// One call follows at most this many blocks, so that a stop need not wait for a rebuild.
const STEP: Height = 1000;

/// What one validator has done in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ValidatorRecord {
    /// Its node's key.
    pub key: PublicKey,
    /// The committed blocks that it made.
    pub proposed: u64,
    /// Its turns that neither made a committed block nor brought an earlier one to its commit.
    pub missed: u64,
    /// This node's commit certificates that hold its vote.
    pub votes: u64,
}

/// The blocks of one epoch that this node has counted.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct EpochRecord {
    /// The epoch.
    pub epoch: Epoch,
    /// The first block counted. It is the epoch's first, unless this node never had that one.
    pub first_height: Height,
    /// How many are counted.
    pub blocks: u64,
    /// The certificates that committed them.
    pub certificates: u64,
    /// In the order of the set.
    pub validators: Vec<ValidatorRecord>,
    /// Whose turn follows the last block, if that is known.
    next_turn: Option<ValidatorIndex>,
}

impl EpochRecord {
    fn new(epoch: Epoch, set: &ValidatorSet, first_height: Height, from_its_start: bool) -> Self {
        let blank = |key| ValidatorRecord { key, proposed: 0, missed: 0, votes: 0 };
        Self {
            epoch,
            first_height,
            blocks: 0,
            certificates: 0,
            validators: set.keys().iter().map(|validator| blank(validator.node)).collect(),
            next_turn: from_its_start.then(|| set.leader(View(1))),
        }
    }

    /// Leaders take turns in the order of the set, so those since the last one made no block.
    fn count_turn(&mut self, leader: usize) {
        let size = self.validators.len();
        let next = self.next_turn.map_or(leader, usize::from);
        for turn in (next..).take((leader + size - next) % size) {
            self.validators[turn % size].missed += 1;
        }
        self.next_turn = Some(((leader + 1) % size) as ValidatorIndex);
    }

    /// `certified_in` is the view of the block's own certificate, if it has one.
    fn count_block(&mut self, proposer: ValidatorIndex, certified_in: Option<View>) {
        let size = self.validators.len();
        let proposer = usize::from(proposer) % size;
        self.count_turn(proposer);
        self.validators[proposer].proposed += 1;
        self.blocks += 1;
        // The leader of a later view spent its turn on proposing the block again.
        let leader = certified_in.map_or(proposer, |view| (view.0 % size as u64) as usize);
        if leader != proposer {
            self.count_turn(leader);
        }
    }

    fn count_certificate(&mut self, signers: impl Iterator<Item = ValidatorIndex>) {
        self.certificates += 1;
        for signer in signers {
            if let Some(validator) = self.validators.get_mut(usize::from(signer)) {
                validator.votes += 1;
            }
        }
    }
}

/// The recent epochs, up to a height.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Records {
    /// The last block that is counted.
    pub height: Height,
    /// Oldest first. The last is the epoch of the next block.
    pub epochs: VecDeque<EpochRecord>,
}

struct Progress {
    records: Records,
    saved: (Height, Instant),
}

/// The record of one node.
pub struct Participation {
    path: PathBuf,
    archive: Arc<dyn Archive>,
    genesis: Box<EpochInfo>,
    progress: Mutex<Progress>,
    /// A copy, so that no reader waits for the disk.
    shown: Mutex<Arc<Records>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn decode(bytes: &[u8], genesis: &Digest) -> Option<Records> {
    let body = codec::strip_version(checked(bytes)?, VERSION).ok()?;
    let (chain, records) = codec::decode::<(Digest, Records), MAX_FILE_BYTES>(body).ok()?;
    (chain == *genesis).then_some(records)
}

impl Participation {
    /// The record in the data folder `data`.
    ///
    /// It may be ahead of a log that has lost its end. Those blocks are final, so it just waits.
    pub fn open(data: &Path, archive: Arc<dyn Archive>, genesis: Box<EpochInfo>) -> Self {
        let path = data.join(FILE);
        let records = fs::read(&path).ok().and_then(|bytes| {
            let records = decode(&bytes, &genesis.start.value);
            if records.is_none() {
                tracing::warn!(file = %path.display(), "a file is damaged; rebuilding it from the log");
            }
            records
        });
        let records = records.unwrap_or_default();
        let shown = Mutex::new(Arc::new(records.clone()));
        let progress = Mutex::new(Progress { saved: (records.height, Instant::now()), records });
        Self { path, archive, genesis, progress, shown }
    }

    /// All that has been counted so far.
    pub fn records(&self) -> Arc<Records> {
        lock(&self.shown).clone()
    }

    /// Takes one step towards the archive's last block, and gives the height that it reaches.
    pub fn follow(&self) -> Result<Height, Fatal> {
        let mut progress = lock(&self.progress);
        let (records, last) = (&mut progress.records, self.archive.height());
        let next = self.next_height(records, last)?;
        if records.epochs.is_empty() || next != records.height + 1 {
            let Some(first) = self.record_from(next, last)? else { return Ok(records.height) };
            *records = Records { height: next - 1, epochs: [first].into() };
        }
        for height in next..=last.min(next + STEP - 1) {
            // Only pruning can take a block away, and the next call starts past it.
            let Some(summary) = self.archive.summary(height)? else { break };
            let Some(proof) = self.archive.proof(height)? else { break };
            self.count(records, summary.block, &proof)?;
        }
        let height = records.height;
        *lock(&self.shown) = Arc::new(records.clone());
        if progress.saved.1.elapsed() >= SAVE_EVERY {
            self.write(&mut progress)?;
        }
        Ok(height)
    }

    /// Skips what the log no longer has, and epochs that would not be kept.
    fn next_height(&self, records: &Records, last: Height) -> Result<Height, Fatal> {
        let mut next = (records.height + 1).max(self.archive.first_height());
        if last > next + STEP
            && let Some(proof) = self.archive.proof(last)?
            && let Some(too_old) = proof.epoch.0.checked_sub(RECORDED_EPOCHS as u64)
            && let Some(end) = self.archive.epoch_end(Epoch(too_old))?
        {
            next = next.max(end.block.header.height + 1);
        }
        Ok(next)
    }

    /// An empty record of the epoch of the block at `height`, unless that is yet to be known.
    fn record_from(&self, height: Height, last: Height) -> Result<Option<EpochRecord>, Fatal> {
        if height == 1 {
            return Ok(Some(EpochRecord::new(Epoch(0), &self.genesis.validators, 1, true)));
        }
        let Some(proof) = self.archive.proof(height)?.filter(|_| height <= last) else {
            return Ok(None);
        };
        let Some(before) = proof.epoch.0.checked_sub(1) else {
            return Ok(Some(EpochRecord::new(Epoch(0), &self.genesis.validators, height, false)));
        };
        self.record_after(Epoch(before), height).map(Some)
    }

    fn record_after(&self, ended: Epoch, height: Height) -> Result<EpochRecord, Fatal> {
        let end = self.archive.epoch_end(ended)?;
        let end = end.ok_or_else(|| Fatal(format!("the log lacks the end of epoch {ended}")))?;
        let from_its_start = height == end.block.header.height + 1;
        Ok(EpochRecord::new(ended.next(), &end.next_validators, height, from_its_start))
    }

    fn count(&self, records: &mut Records, block: Block, proof: &CommitProof) -> Result<(), Fatal> {
        let Header { height, proposer, .. } = block.header;
        if let Some(epoch) = records.epochs.back_mut() {
            let ballot = proof.certificate.ballot;
            let is_own = ballot.height == height;
            epoch.count_block(proposer, is_own.then_some(ballot.view));
            if is_own {
                epoch.count_certificate(proof.certificate.votes.signers());
            }
        }
        records.height = height;
        if block.result.next_validators.is_some() {
            if records.epochs.len() == RECORDED_EPOCHS {
                records.epochs.pop_front();
            }
            records.epochs.push_back(self.record_after(proof.epoch, height + 1)?);
        }
        Ok(())
    }

    /// Spares the next start from following the last blocks again.
    pub fn save(&self) -> Result<(), Fatal> {
        self.write(&mut lock(&self.progress))
    }

    fn write(&self, Progress { records, saved }: &mut Progress) -> Result<(), Fatal> {
        if saved.0 == records.height {
            return Ok(());
        }
        let bytes = checksummed(to_bytes(&(VERSION, self.genesis.start.value, &*records)));
        let draft = self.path.with_extension("new");
        let write = || -> io::Result<()> {
            let mut file = File::create(&draft)?;
            file.write_all(&bytes)?;
            file.sync_data()?;
            fs::rename(&draft, &self.path)
        };
        write().map_err(|cause| Fatal::during(format!("writing {}", draft.display()), cause))?;
        *saved = (records.height, Instant::now());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of four validators' misses, after blocks by these proposers with these certificates.
    fn missed(blocks: [(ValidatorIndex, Option<u64>); 3]) -> Vec<u64> {
        let set = ValidatorSet::of_nodes((1..=4).map(|byte| PublicKey([byte; 32]))).unwrap();
        let mut record = EpochRecord::new(Epoch(0), &set, 1, true);
        for (proposer, view) in blocks {
            record.count_block(proposer, view.map(View));
        }
        record.validators.iter().map(|validator| validator.missed).collect()
    }

    #[test]
    fn a_turn_that_proposes_a_block_again_is_not_missed() {
        // Validator 3 is down, and validator 0 leads view 4.
        assert_eq!(missed([(1, Some(1)), (2, Some(4)), (1, Some(5))]), [0, 0, 0, 1]);
        assert_eq!(missed([(1, Some(1)), (2, Some(2)), (1, Some(5))]), [1, 0, 0, 1]);
        assert_eq!(missed([(1, Some(1)), (2, None), (1, Some(5))]), [1, 0, 0, 1]);
    }
}
