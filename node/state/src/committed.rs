//! The committed state, which the owner's thread and readers share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bincode::{Decode, Encode};
use foldhash::HashMap;
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};
use quorate_core::{Digest, Height};

use crate::disk::Disk;
use crate::page::{Page, PageMap, Place};
use crate::{Cause, Proof, StateError, Value};

/// The rest of the cache keeps what a block has read until its root is worked out.
const SHARE_FOR_REUSED_PAGES: f64 = 0.6;

/// The state after a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Tip {
    /// The block's height; 0 for genesis.
    pub height: Height,
    /// The state's root.
    pub root: Digest,
}

pub(crate) struct Committed {
    pub tip: Tip,
    /// The pages that are newer than the disk's, each with the height that last changed it. Any
    /// other page is the same on disk and in the cache, and no write is about to change it.
    unwritten: HashMap<Place, (Option<Page>, Height)>,
}

impl Committed {
    pub fn unwritten_page(&self, place: &Place) -> Option<&Option<Page>> {
        self.unwritten.get(place).map(|(page, _)| page)
    }

    pub fn unwritten_pages(&self) -> PageMap {
        self.unwritten.iter().map(|(place, (page, _))| (*place, page.clone())).collect()
    }
}

#[derive(Clone)]
struct PageBytes;

impl Weighter<Place, Page> for PageBytes {
    fn weight(&self, _: &Place, page: &Page) -> u64 {
        Page::bytes(Some(page)) as u64
    }
}

pub(crate) struct Shared {
    folder: PathBuf,
    pub disk: Disk,
    /// Held for the whole of a read, so that no commit comes between its pages.
    committed: RwLock<Committed>,
    cache: Cache<Place, Page, PageBytes>,
    /// Where the last read ended. Keys are spread evenly, so the next one likely ends there too.
    pub likely_depth: AtomicU8,
    /// The height of the state on disk.
    pub written: AtomicU64,
}

impl Shared {
    pub fn new(folder: PathBuf, disk: Disk, tip: Tip, cache_bytes: usize) -> Self {
        let committed = RwLock::new(Committed { tip, unwritten: HashMap::default() });
        let options = OptionsBuilder::new()
            .estimated_items_capacity(cache_bytes / 1024)
            .weight_capacity(cache_bytes as u64)
            .hot_allocation(SHARE_FOR_REUSED_PAGES)
            .build()
            .expect("both capacities are set");
        let cache = Cache::with_options(options, PageBytes, Default::default(), Default::default());
        Self {
            folder,
            disk,
            committed,
            cache,
            likely_depth: AtomicU8::new(0),
            written: tip.height.into(),
        }
    }

    pub fn error(&self, cause: Cause) -> StateError {
        StateError { folder: self.folder.clone(), cause }
    }

    pub fn committed(&self) -> RwLockReadGuard<'_, Committed> {
        self.committed.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn committed_mut(&self) -> RwLockWriteGuard<'_, Committed> {
        self.committed.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page that is not among the unwritten ones, if it needs no reading from disk.
    pub fn cached_page(&self, place: &Place) -> Option<Page> {
        self.cache.get(place)
    }

    /// A page that is not among the unwritten ones, and that its parent knows by `hash`.
    pub fn written_page(&self, place: &Place, hash: &Digest) -> Result<Page, Cause> {
        if let Some(page) = self.cached_page(place) {
            return Ok(page);
        }
        let page = self.disk.read(place, hash)?;
        self.cache.insert(*place, page.clone());
        Ok(page)
    }

    pub fn commit(&self, tip: Tip, pages: &PageMap) {
        let mut committed = self.committed_mut();
        committed.tip = tip;
        for (place, page) in pages {
            if committed.unwritten.insert(*place, (page.clone(), tip.height)).is_none() {
                self.cache.remove(place);
            }
        }
    }

    /// The disk has all up to `height`, so those pages may leave memory.
    pub fn release(&self, height: Height) {
        let mut committed = self.committed_mut();
        for (place, (page, _)) in committed.unwritten.extract_if(|_, (_, at)| *at <= height) {
            if let Some(page) = page {
                self.cache.insert(place, page);
            }
        }
    }
}

/// A key's value, with the state that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The last block that the read reflects.
    pub tip: Tip,
    /// The value, unless the key is absent.
    pub value: Option<Value>,
    /// The proof of that under the tip's root, if one was asked for.
    pub proof: Option<Proof>,
}

/// Reads the committed state from any thread. The folder stays locked while one exists.
#[derive(Clone)]
pub struct Reader(pub(crate) Arc<Shared>);

impl Reader {
    /// The last block whose changes would survive a crash.
    pub fn written_height(&self) -> Height {
        self.0.written.load(Ordering::Acquire)
    }

    /// The last committed block.
    pub fn tip(&self) -> Tip {
        self.0.committed().tip
    }

    /// Reads `key`. This may wait for the disk, or for a commit.
    pub fn read(&self, key: &[u8], with_proof: bool) -> Result<Reading, StateError> {
        self.view().read(key, with_proof)
    }

    /// The error for an application to give when it can't use what it read.
    pub fn error(&self, cause: Cause) -> StateError {
        self.0.error(cause)
    }
}
