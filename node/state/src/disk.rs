//! The pages on disk, in fjall.
//!
//! Every write is ingested as sorted, synced tables that become visible together. That bypasses
//! fjall's journal and memtable, so a page is written once and a start has nothing to replay.

use std::fs::{self, File};
use std::path::Path;

use bincode::{Decode, Encode};
use fjall::config::{CompressionPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode, Readable, Slice, Snapshot};
use quorate_core::Digest;
use quorate_core::codec::{self, CodecError};

use crate::page::{Page, PageMap, Place};
use crate::{Cause, Tip, to_bytes};

const VERSION: u8 = 1;
const STORE: &str = "store";
/// Sorts before every page.
const HEAD_KEY: [u8; 1] = [0];
/// fjall's own cache, which is mostly for its indexes and filters.
const BLOCK_CACHE_BYTES: u64 = 16 << 20;
const OPEN_FILES: usize = 128;
/// If compaction falls this far behind, the writer does it. Reads slow down with each such table,
/// and fjall's manifest can't count more than 255.
const MAX_UNMERGED_TABLES: usize = 64;

/// What a state belongs to. A folder that was made for anything else is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Identity {
    /// The chain's genesis hash.
    pub genesis: Digest,
    /// The version of the application's keys and values.
    pub format: u8,
}

pub(crate) struct Disk {
    identity: Identity,
    pages: Keyspace,
    database: Database,
}

impl Disk {
    /// Opens the store in `folder`. If there is none, `create` first fills a new one, which takes
    /// the real name only when whole, so that a crash leaves no half-made store.
    pub fn open_or_create(
        folder: &Path,
        identity: Identity,
        create: impl FnOnce(Self) -> Result<(), Cause>,
    ) -> Result<(Self, Tip), Cause> {
        let locked_folder = lock(folder)?;
        let store = folder.join(STORE);
        if !store.try_exists()? {
            Self::make(folder, identity, create)?;
            locked_folder.sync_all()?;
        }
        let disk = Self::open(&store, identity)?;
        let tip = disk.read_head()?;
        Ok((disk, tip))
    }

    /// Has `create` fill a new store, which then takes the place of the one in `folder`, if any.
    pub fn replace(
        folder: &Path,
        identity: Identity,
        create: impl FnOnce(Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let locked_folder = lock(folder)?;
        Self::make(folder, identity, create)?;
        Ok(locked_folder.sync_all()?)
    }

    fn make(
        folder: &Path,
        identity: Identity,
        create: impl FnOnce(Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let [store, unfinished, old] = [STORE, "store.new", "store.old"].map(|it| folder.join(it));
        let remove = |path: &Path| match path.try_exists()? {
            true => fs::remove_dir_all(path),
            false => Ok(()),
        };
        remove(&unfinished)?;
        remove(&old)?;
        create(Self::open(&unfinished, identity)?)?;
        if store.try_exists()? {
            // A crash must not leave half of it under the real name.
            fs::rename(&store, &old)?;
            File::open(folder)?.sync_all()?;
            remove(&old)?;
        }
        Ok(fs::rename(&unfinished, &store)?)
    }

    fn open(path: &Path, identity: Identity) -> Result<Self, Cause> {
        let database = Database::builder(path)
            .cache_size(BLOCK_CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads(1)
            .open()?;
        // Hashes do not compress. Indexes and filters stay in the bounded cache. With
        // `expect_point_read_hits` no ingested table has a filter, and a read would try them all.
        let options = || {
            KeyspaceCreateOptions::default()
                .data_block_compression_policy(CompressionPolicy::disabled())
                .index_block_pinning_policy(PinningPolicy::all(false))
                .filter_block_pinning_policy(PinningPolicy::all(false))
                .index_block_partitioning_policy(PartitioningPolicy::all(true))
                .filter_block_partitioning_policy(PartitioningPolicy::all(true))
        };
        Ok(Self { identity, pages: database.keyspace("pages", options)?, database })
    }

    fn read_head(&self) -> Result<Tip, Cause> {
        let damaged = |cause| Cause::Damaged(format!("its head record: {cause}"));
        let head = self.pages.get(HEAD_KEY)?.ok_or_else(|| damaged("it is missing".into()))?;
        let head = codec::strip_version(&head, VERSION).and_then(codec::decode::<_, 128>);
        let (found, tip): (Identity, Tip) = head.map_err(|error| match error {
            CodecError::Version { found, supported } => {
                Cause::OtherFormat { of: "tree", found, supported }
            }
            other => damaged(other.to_string()),
        })?;
        let Identity { genesis, format } = self.identity;
        if found.genesis != genesis {
            return Err(Cause::OtherGenesis { found: found.genesis, expected: genesis });
        }
        if found.format != format {
            let of = "application";
            return Err(Cause::OtherFormat { of, found: found.format, supported: format });
        }
        if tip.root != Digest::ZERO {
            self.read(&Place::ROOT, &tip.root)?;
        }
        Ok(tip)
    }

    /// Reads a page, and checks that it has `hash`.
    pub fn read(&self, place: &Place, hash: &Digest) -> Result<Page, Cause> {
        checked(place, hash, self.pages.get(to_bytes(place))?)
    }

    pub fn freeze(&self) -> Frozen {
        Frozen { pages: self.pages.clone(), snapshot: self.database.snapshot() }
    }

    /// Writes and syncs `pages` together with the tip that they lead to.
    pub fn write(&self, tip: Tip, pages: &PageMap) -> Result<(), Cause> {
        // Ingestion neither reports a failed compaction nor waits for a slow one.
        self.database.persist(PersistMode::Buffer)?;
        if self.pages.l0_table_count() >= MAX_UNMERGED_TABLES {
            self.pages.major_compact()?;
        }
        let mut sorted: Vec<_> = pages.iter().collect();
        sorted.sort_unstable_by_key(|(place, _)| *place);
        let mut ingestion = self.pages.start_ingestion()?;
        ingestion.write(HEAD_KEY, to_bytes(&(VERSION, self.identity, tip)))?;
        for (place, page) in sorted {
            match page {
                Some(page) => ingestion.write(to_bytes(place), page.encode())?,
                None => ingestion.write_tombstone(to_bytes(place))?,
            }
        }
        Ok(ingestion.finish()?)
    }
}

/// The pages that were on disk at one moment. Compaction keeps them until this is dropped.
pub(crate) struct Frozen {
    pages: Keyspace,
    snapshot: Snapshot,
}

impl Frozen {
    /// As [`Disk::read`].
    pub fn read(&self, place: &Place, hash: &Digest) -> Result<Page, Cause> {
        checked(place, hash, self.snapshot.get(&self.pages, to_bytes(place))?)
    }
}

fn checked(place: &Place, hash: &Digest, stored: Option<Slice>) -> Result<Page, Cause> {
    let damaged = |how| Cause::Damaged(format!("the page with hash {hash} {how}"));
    match Page::decode(place, &stored.ok_or_else(|| damaged("is missing"))?) {
        Ok((page, found)) if found == *hash => Ok(page),
        _ => Err(damaged("has other contents")),
    }
}

/// Only one process at a time may make the store. Once it is open, fjall's lock takes over.
fn lock(folder: &Path) -> Result<File, Cause> {
    fs::create_dir_all(folder).map_err(|error| Cause::Io(error.to_string()))?;
    let locked_folder = File::open(folder)?;
    locked_folder.lock()?;
    Ok(locked_folder)
}
