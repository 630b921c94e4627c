//! The offline check of a whole log.

use std::sync::Arc;

use bytes::Bytes;
use quorate_core::{Block, Digest, Epoch, Height};

use super::block::StoredBlock;
use super::checkpoint::{Checkpoint, CommitRecord};
use super::floor::Floor;
use super::heights::{self, Entry};
use super::record::Position;
use super::recovery::{Layout, Replay};
use super::segment::{Segments, damage_in};
use super::{Disk, epoch_ends};
use crate::{BlockSummary, EpochEnd, Fatal, Outcome, Safety};

/// What [`verify`] found in a log that is not damaged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// As [`Archive::first_summary`](crate::Archive::first_summary).
    pub first_height: Height,
    /// As [`Archive::first_height`](crate::Archive::first_height).
    pub first_whole_height: Height,
    /// The height of the last commit.
    pub height: Height,
    /// The transactions in the committed blocks that are kept.
    pub transactions: u64,
    /// The segment files; none on an empty disk.
    pub segments: usize,
    /// The bytes in them, up to the last record of each.
    pub bytes: u64,
    /// The latest safety record.
    pub safety: Option<Box<Safety>>,
    /// The unsynced bytes that the next start will cut off.
    pub torn_bytes: u64,
    /// The entries of the height index that are missing or damaged. The node rebuilds them.
    pub unindexed_heights: u64,
}

/// Checks every checksum, every committed block against its header and parent, and that each commit
/// names its last block. It checks no signature, and writes nothing. Stop the node first.
pub fn verify(disk: impl Disk, genesis_hash: Digest) -> Result<Verified, Fatal> {
    let disk: Arc<dyn Disk> = Arc::new(disk);
    let files = disk.list()?;
    let mut verified = Verified::default();
    let Some(Layout { segments, earlier, last, .. }) = Layout::of(&disk, genesis_hash, &files)?
    else {
        return Ok(verified);
    };
    let (floor, last) = (last.last.floor, last.segment);
    for epoch in 0..floor.epoch_ends.count {
        check_epoch_end(&segments, Epoch(epoch))?;
    }
    let indexed = files.iter().any(|file| file.name == heights::FILE);
    let mut parent = (floor.pruned == 0).then_some(genesis_hash);
    let (mut state, mut end) = (Checkpoint::default(), None);
    for segment in earlier.into_iter().chain([last]) {
        if Segments::identify(disk.clone(), genesis_hash, segment)?.salt != segments.salt {
            return Err(segments.damage(segment.at(0), "the file is from another log"));
        }
        let replay = Replay::of(&segments, segment)?;
        if let Some(end) = end.filter(|_| !replay.first.follows(&state)) {
            return Err(segments.damage(end, "synced records are unreadable"));
        }
        if segment == last {
            verified.torn_bytes = replay.torn_tail(&segments)?.len() as u64;
        } else {
            replay.check_closed(&segments)?;
        }
        let committed = replay.entries.iter().zip(replay.first.height + 1..);
        for (&entry, height) in committed.filter(|&(_, height)| height > floor.pruned) {
            let block = checked_block(&segments, &floor, entry.block, height)?;
            check_committed(&segments, entry, &block, parent)?;
            parent = Some(block.value());
            verified.transactions += u64::from(block.header.payload.count);
            if !indexed || heights::read(&segments, height)? != Some(entry) {
                verified.unindexed_heights += 1;
            }
        }
        verified.segments += 1;
        verified.bytes += u64::from(replay.end.offset);
        (state, end) = (replay.last, Some(replay.end));
    }
    let chain = state.safety.iter().flat_map(|record| &record.chain);
    for &(height, at) in chain.filter(|(height, _)| *height > floor.pruned) {
        checked_block(&segments, &floor, at, height)?;
    }
    let safety = state.safety.map(|record| record.safety);
    let (first_height, first_whole_height) = (floor.pruned + 1, floor.partial + 1);
    Ok(Verified { first_height, first_whole_height, height: state.height, safety, ..verified })
}

fn check_epoch_end(segments: &Segments, epoch: Epoch) -> Result<(), Fatal> {
    let EpochEnd { block, proof, next_validators } = epoch_ends::read(segments, epoch)?;
    if (proof.epoch, proof.certificate.ballot.value) != (epoch, block.value())
        || block.result.next_validators != Some(next_validators.digest())
    {
        let what = format!("the end of epoch {epoch} does not match its hashes");
        return Err(damage_in(&*segments.disk, epoch_ends::RECORDS, 0, what));
    }
    Ok(())
}

fn check_committed(
    segments: &Segments,
    entry: Entry,
    block: &Block,
    parent: Option<Digest>,
) -> Result<(), Fatal> {
    let height = block.header.height;
    if parent.is_some_and(|parent| block.header.parent != parent) {
        return Err(segments.damage(entry.block, format!("block {height} has another parent")));
    }
    if entry.commit == entry.block {
        return Ok(());
    }
    let commit = CommitRecord::read(segments, entry.commit)?;
    let ballot = commit.certificate.ballot;
    if commit.blocks.last() == Some(&entry.block)
        && (ballot.height, ballot.value) != (height, block.value())
    {
        let what = format!("the certificate is not for block {height}");
        return Err(segments.damage(entry.commit, what));
    }
    Ok(())
}

fn checked_block(
    segments: &Segments,
    floor: &Floor,
    at: Position,
    height: Height,
) -> Result<Block, Fatal> {
    let stored = StoredBlock::read(segments, at, height)?;
    let BlockSummary { block, outcomes, .. } = &stored.summary;
    let sound = |(outcome, body): (&Outcome, Option<Bytes>)| {
        body.map_or(height <= floor.partial, |bytes| Digest::of(&bytes) == outcome.id)
    };
    let matches = outcomes.iter().zip(stored.bodies(segments)?).all(sound)
        && stored.summary.is_whole()
        && stored.next_validators.as_ref().map(|set| set.digest()) == block.result.next_validators;
    if !matches {
        return Err(segments.damage(at, format!("block {height} does not match its hashes")));
    }
    Ok(*block)
}
