//! A log as its owner sees it.

use std::sync::{Arc, Mutex, PoisonError};

use quorate_core::Digest;

use super::checkpoint::SafetyRecord;
use super::recovery::{Layout, Replay};
use super::segment::UNFINISHED;
use super::writer::Writer;
use super::{Base, Disk, Pruner, heights};
use crate::{Archive, BlockSummary, Commit, ExecutedBlock, Fatal, Recovered, Safety, Storage};

/// Choices for a [`Log`]. They may differ from one start to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogOptions {
    /// The length of new segments, and so of what a start reads. A segment is made longer if one
    /// block needs it.
    pub segment_bytes: u32,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self { segment_bytes: 64 << 20 }
    }
}

/// The writing side of the log. After one error it refuses every write.
pub struct Log {
    writer: Arc<Mutex<Writer>>,
    pruner: Pruner,
}

impl Log {
    /// Initialises an empty disk with the first lease, for a key that has never signed on this
    /// chain.
    pub fn create(disk: impl Disk, genesis_hash: Digest) -> Result<Self, Fatal> {
        Self::create_with(disk, genesis_hash, LogOptions::default())
    }

    /// [`create`](Self::create), with options.
    pub fn create_with(
        disk: impl Disk,
        genesis_hash: Digest,
        options: LogOptions,
    ) -> Result<Self, Fatal> {
        let files = disk.list()?;
        if let Some(file) = files.iter().find(|file| file.name != UNFINISHED) {
            return Err(Fatal(format!(
                "{} exists, and a new log needs an empty folder. A key that has signed on this \
                 chain must never be initialised again",
                disk.path(&file.name)
            )));
        }
        let safety = SafetyRecord { safety: Box::new(Safety::initial()), chain: Vec::new() };
        Writer::begin(Arc::new(disk), genesis_hash, options, &files, Some(safety)).map(Self::new)
    }

    /// Opens the log, cuts off a torn tail and syncs the rest. An empty disk becomes a log with no
    /// safety record, which means a lost lease.
    pub fn open(disk: impl Disk, genesis_hash: Digest) -> Result<(Self, Recovered), Fatal> {
        Self::open_with(disk, genesis_hash, LogOptions::default())
    }

    /// [`open`](Self::open), with options.
    pub fn open_with(
        disk: impl Disk,
        genesis_hash: Digest,
        options: LogOptions,
    ) -> Result<(Self, Recovered), Fatal> {
        Self::open_shared(Arc::new(disk), genesis_hash, options)
    }

    /// [`open_with`](Self::open_with), on a disk whose type is not known.
    pub fn open_shared(
        disk: Arc<dyn Disk>,
        genesis_hash: Digest,
        options: LogOptions,
    ) -> Result<(Self, Recovered), Fatal> {
        let files = disk.list()?;
        let mut writer = match Layout::of(&disk, genesis_hash, &files)? {
            Some(layout) => Writer::resume(layout, options, &files)?,
            None => Writer::begin(disk, genesis_hash, options, &files, None)?,
        };
        let recovered = writer.recovered()?;
        Ok((Self::new(writer), recovered))
    }

    fn new(writer: Writer) -> Self {
        let (segments, archive) = (writer.segments.clone(), writer.archive.clone());
        let writer = Arc::new(Mutex::new(writer));
        let pruner =
            Pruner { segments, archive, writer: Arc::downgrade(&writer), turn: Arc::default() };
        Self { writer, pruner }
    }

    /// The reading side, for any thread.
    pub fn archive(&self) -> Arc<dyn Archive> {
        self.pruner.archive.clone()
    }

    /// What frees the disk, for any thread.
    pub fn pruner(&self) -> Pruner {
        self.pruner.clone()
    }

    /// Writes the whole height index again, which reads otherwise do piece by piece.
    pub fn rebuild_heights(&self) -> Result<(), Fatal> {
        let _turn = self.pruner.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let segments = &self.pruner.segments;
        for segment in segments.list_from(self.pruner.archive.floor().segment)? {
            let replay = Replay::of(segments, segment)?;
            heights::write(segments, replay.first.height, &replay.entries)?;
        }
        segments.disk.sync(heights::FILE)
    }

    /// Replaces the chain so far with `base`, which lies above it, atomically and durably. The
    /// lease and `high` stay. `recent` has the ancestors that the replay window needs, oldest
    /// first, and then the base's own block. Returns what a start would now find.
    pub fn rebase(
        &mut self,
        base: &Base,
        recent: impl IntoIterator<Item = Result<BlockSummary, Fatal>>,
    ) -> Result<Recovered, Fatal> {
        let _turn = self.pruner.turn.lock().unwrap_or_else(PoisonError::into_inner);
        Writer::unless_failed(&self.writer, |writer| writer.rebase(base, recent.into_iter()))
    }
}

impl Storage for Log {
    fn write_safety(&mut self, safety: &Safety, chain: &[Arc<ExecutedBlock>]) -> Result<(), Fatal> {
        Writer::unless_failed(&self.writer, |writer| writer.append_safety(safety, chain))
    }

    fn write_commit(&mut self, commit: &Commit) -> Result<(), Fatal> {
        Writer::unless_failed(&self.writer, |writer| writer.append_commit(commit))
    }

    fn sync(&mut self) -> Result<(), Fatal> {
        Writer::unless_failed(&self.writer, Writer::sync_and_seal)
    }
}
