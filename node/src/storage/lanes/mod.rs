//! Each lane's own history, under the lane's name.
//!
//! It follows the archive off the commit path, and holds no transaction's bytes: those are in the
//! log, once. All of it can be rebuilt from there, and is if anything in it is amiss.

mod files;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use bincode::{Decode, Encode};
use quorate_actors::{Archive, BlockSummary, Fatal, LaneId, LaneSummary, lane_of_each, to_bytes};
use quorate_core::{Digest, Height, codec};

use self::files::{BLOCKS_DIR, Extent, LaneFiles, MERGE_DIR, damaged, name_of};

const VERSION: u8 = 1;
const PROGRESS_FILE: &str = "progress";
/// The files are synced this often while they grow. A restart follows the rest again.
const SYNC_EVERY: Duration = Duration::from_secs(5);
/// One call follows about this many transactions or blocks, so that readers get their turns.
const STEP: usize = 100_000;
/// A page of blocks ends once it has this many ids.
pub const PAGE_IDS: usize = 100_000;

/// One lane's part of one block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneBlock {
    /// The block's height.
    pub height: Height,
    /// The block's value.
    pub value: Digest,
    /// The lane's totals and commitments.
    pub summary: LaneSummary,
    /// The ids of its transactions, in order.
    pub transactions: Vec<Digest>,
}

/// How far the files were when they were last synced.
#[derive(Default, Encode, Decode)]
struct Progress {
    last: Option<(Height, Digest)>,
    extents: BTreeMap<LaneId, Extent>,
}

/// The stored lanes of one node.
pub struct LaneStore {
    data: PathBuf,
    archive: Arc<dyn Archive>,
    lanes: BTreeMap<LaneId, LaneFiles>,
    /// The extents of the last run, until their lanes have been opened.
    saved: BTreeMap<LaneId, Extent>,
    last: Option<(Height, Digest)>,
    synced_at: Instant,
    /// The height below which this run has freed the files' space.
    freed_below: Height,
}

pub(super) fn checksummed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some(body)
}

fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof)
}

impl LaneStore {
    /// The store in the data folder `data`. It writes nothing until it is told to follow.
    pub fn open(data: &Path, archive: Arc<dyn Archive>) -> Result<Self, Fatal> {
        let bytes = fs::read(data.join(MERGE_DIR).join(PROGRESS_FILE)).unwrap_or_default();
        let body = checked(&bytes).and_then(|bytes| codec::strip_version(bytes, VERSION).ok());
        let mut progress = body
            .and_then(|body| codec::decode::<Progress, { 1 << 24 }>(body).ok())
            .unwrap_or_default();
        // The log may have lost its unsynced end, or be an older copy.
        if let Some((height, value)) = progress.last
            && archive.summary(height)?.is_none_or(|summary| summary.block.value() != value)
        {
            progress = Progress::default();
        }
        let Progress { last, extents: saved } = progress;
        Ok(Self {
            data: data.to_owned(),
            archive,
            lanes: BTreeMap::new(),
            saved,
            last,
            synced_at: Instant::now(),
            freed_below: 1,
        })
    }

    /// The last block that it has followed.
    pub fn height(&self) -> Height {
        self.last.map_or(0, |(height, _)| height)
    }

    /// Takes one step towards `height`. `aliases` names every lane that has existed up to there.
    pub fn follow(&mut self, height: Height, aliases: &[(LaneId, String)]) -> Result<(), Fatal> {
        let named = self.name_lanes(aliases);
        if self.rebuild_if_damaged(named)?.is_none() {
            self.name_lanes(aliases).map_err(|error| self.fatal(error))?;
        }
        let mut budget = STEP;
        while budget > 0 {
            let next = (self.height() + 1).max(self.archive.first_summary());
            if next > height {
                break;
            }
            let summary = match self.archive.summary(next)? {
                Some(summary) => summary,
                None if next < self.archive.first_summary() => continue,
                None => return Err(Fatal(format!("the log lacks block {next}"))),
            };
            budget = budget.saturating_sub(summary.outcomes.len() + 1);
            self.push(&summary)?;
        }
        self.lanes
            .values_mut()
            .try_for_each(LaneFiles::flush)
            .map_err(|error| self.fatal(error))?;
        if self.synced_at.elapsed() >= SYNC_EVERY {
            self.sync()?;
        }
        let freed = self.free_pruned();
        self.rebuild_if_damaged(freed).map(drop)
    }

    fn free_pruned(&mut self) -> io::Result<()> {
        let first = self.archive.first_summary();
        if std::mem::replace(&mut self.freed_below, first) == first {
            return Ok(());
        }
        self.lanes.values_mut().try_for_each(|files| files.forget_below(first))?;
        self.save()?;
        self.lanes.values().try_for_each(LaneFiles::free_forgotten)
    }

    fn name_lanes(&mut self, aliases: &[(LaneId, String)]) -> io::Result<()> {
        for (lane, alias) in aliases {
            let (name, open) = (name_of(*lane, alias), self.lanes.get(lane));
            if open.is_none_or(|files| files.name() != name) {
                let extent = open.map(|files| files.extent).or(self.saved.remove(lane));
                self.lanes.insert(
                    *lane,
                    LaneFiles::open(&self.data, *lane, name, extent.unwrap_or_default())?,
                );
            }
        }
        Ok(())
    }

    fn push(
        &mut self,
        BlockSummary { block, outcomes, lanes }: &BlockSummary,
    ) -> Result<(), Fatal> {
        let (height, value) = (block.header.height, block.value());
        for summary in lanes {
            let unknown = || {
                Fatal(format!("block {height} has lane {}, which the catalog lacks", summary.lane))
            };
            self.lanes
                .get_mut(&summary.lane)
                .ok_or_else(unknown)?
                .push_block(height, value, *summary);
        }
        for (outcome, summary) in outcomes.iter().zip(lane_of_each(lanes)) {
            self.lanes.entry(summary.lane).and_modify(|files| files.push_id(&outcome.id));
        }
        self.last = Some((height, value));
        Ok(())
    }

    /// Syncs the files, and then records how far they are.
    pub fn sync(&mut self) -> Result<(), Fatal> {
        self.synced_at = Instant::now();
        self.save().map_err(|error| self.fatal(error))
    }

    /// A power cut may lose this record or a file's name. Either only leads to a rebuild.
    fn save(&mut self) -> io::Result<()> {
        if self.lanes.is_empty() {
            return Ok(());
        }
        self.lanes.values_mut().try_for_each(LaneFiles::sync)?;
        let mut extents = self.saved.clone();
        extents.extend(self.lanes.iter().map(|(lane, files)| (*lane, files.extent)));
        let bytes = checksummed(to_bytes(&(VERSION, Progress { last: self.last, extents })));
        let path = self.data.join(MERGE_DIR).join(PROGRESS_FILE);
        let draft = path.with_extension("new");
        fs::write(&draft, bytes)?;
        fs::rename(draft, path)
    }

    /// At most `limit` blocks of `lane` from `height` on, among those followed. `None` means that
    /// its files were damaged, and are to be followed again from the start.
    pub fn blocks(
        &mut self,
        lane: LaneId,
        height: Height,
        limit: usize,
    ) -> Result<Option<Vec<LaneBlock>>, Fatal> {
        let read = || {
            let files = self
                .lanes
                .get(&lane)
                .ok_or_else(|| damaged(format!("lane {lane} has no files")))?;
            let (mut page, mut ids) = (Vec::new(), 0);
            for block in files.blocks_from(height.max(self.archive.first_summary()))?.take(limit) {
                let block = block?;
                ids += block.transactions.len();
                page.push(block);
                if ids >= PAGE_IDS {
                    break;
                }
            }
            Ok(page)
        };
        let page = read();
        self.rebuild_if_damaged(page)
    }

    fn rebuild_if_damaged<T>(&mut self, outcome: io::Result<T>) -> Result<Option<T>, Fatal> {
        match outcome {
            Err(cause) if is_damage(&cause) => {
                tracing::warn!(%cause, "rebuilding the stored lanes from the log");
                (self.lanes, self.saved, self.last) = Default::default();
                match fs::remove_file(self.data.join(MERGE_DIR).join(PROGRESS_FILE)) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.fatal(error)),
                    _ => Ok(None),
                }
            }
            outcome => outcome.map(Some).map_err(|error| self.fatal(error)),
        }
    }

    fn fatal(&self, error: io::Error) -> Fatal {
        Fatal::during(
            format_args!("storing lanes in {}/{{{BLOCKS_DIR},{MERGE_DIR}}}", self.data.display()),
            error,
        )
    }
}

#[cfg(test)]
mod tests;
