//! The blocks that are not final yet, and the threads that check and store them.
//!
//! Both jobs start as soon as a block is known, so they overlap each other and the voting.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Instant, SystemTime, UNIX_EPOCH};
use std::{io, iter, thread};

use commonware_cryptography::blake3::Digest;
use tokio::sync::watch;

use crate::block::{Block, GENESIS, transactions_of};
use crate::signatures::Verifier;

/// Holds about 9,000 blocks of one small transaction.
const ZEROED_BYTES: u64 = 1 << 20;
const PAGE: [u8; 4096] = [0; 4096];

/// How far one block has got.
#[derive(Clone, Default)]
pub struct Progress {
    pub block: Option<Block>,
    /// Set if this node proposed it.
    pub proposed: Option<Instant>,
    pub checked: bool,
    /// Where it lies in the file, once that is synced.
    pub offset: Option<u64>,
}

impl Progress {
    pub fn is_done(&self) -> bool {
        self.checked && self.offset.is_some()
    }
}

type Job = (Block, watch::Sender<Progress>);

#[derive(Clone)]
pub struct Chain {
    blocks: Arc<Mutex<HashMap<Digest, watch::Sender<Progress>>>>,
    to_store: mpsc::Sender<Job>,
    to_check: Option<mpsc::Sender<Job>>,
}

impl Chain {
    pub fn start(path: &Path, verifier: Option<Verifier>) -> Self {
        let file = File::create_new(path).expect("can't make the file of blocks");
        let (to_store, jobs) = mpsc::channel();
        thread::spawn(move || store(&file, &jobs).expect("can't store a block"));
        let to_check = verifier.map(|verifier| {
            let (to_check, jobs) = mpsc::channel::<Job>();
            thread::spawn(move || {
                for (block, progress) in jobs {
                    assert!(verifier.accepts(&block.payload), "a block has a bad signature");
                    progress.send_modify(|progress| progress.checked = true);
                }
            });
            to_check
        });
        Self { blocks: Arc::default(), to_store, to_check }
    }

    pub fn progress(&self, digest: Digest) -> watch::Sender<Progress> {
        self.blocks.lock().expect("a panic aborts").entry(digest).or_default().clone()
    }

    /// Takes a peer's block or this node's own, whose signatures a mempool would have to check.
    pub fn add(&self, block: Block) {
        let progress = self.progress(block.digest);
        progress.send_modify(|progress| {
            (progress.block, progress.checked) = (Some(block.clone()), self.to_check.is_none());
        });
        for worker in iter::once(&self.to_store).chain(&self.to_check) {
            worker.send((block.clone(), progress.clone())).expect("its thread runs");
        }
    }

    /// Prints each block once it is final, checked and synced here: the time, its digest, offset,
    /// length and transactions, and for this node's own the microseconds since it was proposed.
    pub async fn follow(self, mut finalized: tokio::sync::mpsc::UnboundedReceiver<(u64, Digest)>) {
        let (mut last_view, mut last) = (0, GENESIS);
        while let Some((view, tip)) = finalized.recv().await {
            if view <= last_view {
                continue;
            }
            let (mut newest_first, mut next) = (Vec::new(), tip);
            while next != last {
                let mut progress = self.progress(next).subscribe();
                let done = progress.wait_for(Progress::is_done).await.expect("it is kept").clone();
                next = done.block.as_ref().expect("it is done").parent();
                newest_first.push(done);
            }
            (last_view, last) = (view, tip);
            newest_first.into_iter().rev().for_each(|done| self.finish(done));
        }
    }

    fn finish(&self, done: Progress) {
        let Progress { block: Some(block), offset: Some(offset), proposed, .. } = done else {
            unreachable!("it is done")
        };
        self.blocks.lock().expect("a panic aborts").remove(&block.digest);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let length = block.header.len() + block.payload.len();
        let count = transactions_of(&block.payload).count();
        let wait = proposed.map_or(String::new(), |start| start.elapsed().as_micros().to_string());
        let line = format!("final {now} {} {offset} {length} {count} {wait}\n", block.digest);
        io::stdout().write_all(line.as_bytes()).expect("can't report a block");
    }
}

/// Appends whatever waits, with one sync for all of it.
fn store(file: &File, jobs: &mpsc::Receiver<Job>) -> io::Result<()> {
    // As in quorate's log: a sync into zeroed space changes no metadata, which small blocks notice.
    // One large write would make one large folio, which every sync would then have to go through.
    for offset in (0..ZEROED_BYTES).step_by(PAGE.len()) {
        file.write_all_at(&PAGE, offset)?;
    }
    file.sync_all()?;
    let mut end = 0;
    while let Ok(first) = jobs.recv() {
        let mut written = Vec::new();
        for (block, progress) in iter::once(first).chain(jobs.try_iter()).collect::<Vec<_>>() {
            written.push((progress, end));
            for part in [block.header, block.payload] {
                file.write_all_at(&part, end)?;
                end += part.len() as u64;
            }
        }
        file.sync_data()?;
        for (progress, offset) in written {
            progress.send_modify(|progress| progress.offset = Some(offset));
        }
    }
    Ok(())
}
