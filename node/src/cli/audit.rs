//! `quorate ops verify`: checks a stopped node's data against its genesis.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use quorate_actors::log::{self, Log};
use quorate_actors::snapshot::Shelf;
use quorate_actors::{Application, Archive, ExecutedBlock, StateTip};
use quorate_core::{Digest, Height};
use quorate_ledger::Ledger;
use serde::Serialize;

use super::output::remark;
use crate::client::Lineage;
use crate::home::{ApplicationKind, Home};
use crate::storage::{FileDisk, TransactionIndex};

/// What was found in data that is not damaged.
#[derive(Serialize)]
pub struct Findings {
    first_height: Height,
    height: Height,
    hash: Digest,
    transactions: u64,
    log_bytes: u64,
    /// The unsynced end of the log, which was cut off as a start would.
    torn_bytes: u64,
    /// Whether the log allows the key to vote.
    lease: bool,
    /// The height of the stored state, if there is one. A start runs the blocks above it again.
    state_height: Option<Height>,
    /// The entries of the log's table of heights that the node will have to rebuild.
    unindexed_heights: u64,
    /// The files of the transaction index that the node will have to rebuild.
    damaged_index_files: Vec<String>,
}

pub fn run(home: &Home) -> Result<Findings> {
    let _lock = home.lock()?;
    let (folder, genesis_hash) = (home.log_dir(), home.genesis.hash());
    let no_log = || format!("{} holds no log, so there is nothing to check", folder.display());
    ensure!(folder.exists(), no_log());
    remark("checking the log's checksums and hashes");
    let checked = log::verify(FileDisk::open_read_only(&folder)?, genesis_hash)?;
    ensure!(checked.segments > 0, no_log());

    let (log, _) = Log::open(FileDisk::open(&folder)?, genesis_hash)?;
    let archive = log.archive();
    let blocks = archive.height() + 1 - archive.first_summary();
    remark(&format!("checking the certificates of {blocks} blocks"));
    let hash = check_certificates(home, &*archive).with_context(|| {
        format!(
            "the log in {} is not this chain's history; move the data folder away, and the node \
             fetches the chain from its peers and follows it without voting",
            folder.display()
        )
    })?;
    let state_height = match home.genesis.application {
        ApplicationKind::Ledger => check_ledger(home, &*archive)?,
        ApplicationKind::Records | ApplicationKind::Custom => None,
    };
    Ok(Findings {
        first_height: checked.first_height,
        height: checked.height,
        hash,
        transactions: checked.transactions,
        log_bytes: checked.bytes,
        torn_bytes: checked.torn_bytes,
        lease: checked.safety.is_some_and(|safety| safety.lease.is_some()),
        state_height,
        unindexed_heights: checked.unindexed_heights,
        damaged_index_files: TransactionIndex::damaged_files(&home.index_dir())?,
    })
}

fn for_each_height(
    heights: RangeInclusive<Height>,
    mut check: impl FnMut(Height) -> Result<()>,
) -> Result<()> {
    let progress = ProgressBar::new((heights.end() + 1).saturating_sub(*heights.start()));
    let mut heights = progress.wrap_iter(heights);
    heights.try_for_each(|height| check(height).with_context(|| format!("block {height}")))
}

/// Returns the last block's hash. Parent links and roots are left to [`log::verify`].
fn check_certificates(home: &Home, archive: &dyn Archive) -> Result<Digest> {
    let mut lineage = None;
    let mut certified = home.genesis.epoch()?.start;
    for_each_height(archive.first_summary()..=archive.height(), |height| {
        let block = archive.summary(height)?.context("it is missing")?.block;
        let Some(proof) = archive.proof(height)? else {
            // It came with a snapshot, whose block descends from it.
            ensure!(lineage.is_none() && height < archive.first_height(), "it has no certificate");
            return Ok(());
        };
        let lineage = match &mut lineage {
            Some(lineage) => lineage,
            None => lineage.insert(Lineage::at(&home.genesis, archive, proof.epoch)?),
        };
        let (anchor, ballot) = (block.anchor(), proof.certificate.ballot);
        // A descendant's certificate is checked when the descendant is reached.
        if ballot.height == height {
            ensure!(ballot.value == anchor.value, "its certificate is for another block");
            lineage.check_proof(&proof)?;
            certified = anchor;
        }
        if block.result.next_validators.is_some() {
            ensure!(certified == anchor, "it ends an epoch without a certificate of its own");
            let end = archive.epoch_end(proof.epoch)?.context("it is not its epoch's last")?;
            ensure!(end.block == block, "its epoch is recorded to end with another block");
            lineage.enter(end)?;
        }
        Ok(())
    })?;
    ensure!(certified.height == archive.height(), "the last block has no certificate of its own");
    Ok(certified.value)
}

/// Returns the height of the stored state, if there is one.
fn check_ledger(home: &Home, archive: &dyn Archive) -> Result<Option<Height>> {
    let scratch = tempfile::tempdir().context("can't make a temporary folder; set TMPDIR")?;
    let folder = scratch.path().join("state");
    if archive.first_height() > 1 {
        import_oldest_snapshot(home, archive, &folder)?;
    }
    let mut ledger = home.genesis.open_ledger(&folder)?;
    let start = ledger.reader().tip();
    remark(&format!("running every block above {} again", start.height));
    for_each_height(start.height + 1..=archive.height(), |height| {
        execute(&mut ledger, &*archive.block(height)?.context("it is missing")?)
    })?;
    if !home.state_dir().exists() {
        return Ok(None);
    }

    remark("checking the stored state");
    let mut stored = home.genesis.open_ledger(&home.state_dir())?;
    let StateTip { height, state_root } = stored.reader().tip();
    // A start replaces such a state by a snapshot's.
    if height + 1 < archive.first_height() {
        return Ok(None);
    }
    let mut check = || {
        let certified = match archive.summary(height)? {
            Some(summary) => Some(summary.block.result.state_root),
            None => (height == start.height).then_some(start.state_root),
        };
        let certified = certified.context("it is ahead of the log, which may be an old copy")?;
        ensure!(state_root == certified, "its root is {state_root}, and the log has {certified}");
        // An export reads every page, and checks each against its parent.
        Ok(stored.export().try_for_each(|chunk| chunk.map(drop))?)
    };
    check().with_context(|| {
        format!(
            "the state in {}, at height {height}, is wrong; remove that folder, and the next \
             start rebuilds it from the log",
            home.state_dir().display()
        )
    })?;
    Ok(Some(height))
}

/// Puts in `folder` the earliest state from which the log's whole blocks go on.
fn import_oldest_snapshot(home: &Home, archive: &dyn Archive, folder: &Path) -> Result<()> {
    let (chain, settings) = (home.genesis.chain(), home.config.snapshot_settings());
    let shelf = Shelf::open(FileDisk::open(home.snapshots_dir())?, chain.genesis, settings)?;
    let fitting = archive.first_height() - 1..=archive.height();
    let snapshot = shelf.all().into_iter().find(|it| fitting.contains(&it.height()));
    let snapshot = snapshot.with_context(|| {
        format!(
            "the log's whole blocks begin at {}, and {} has no snapshot that they follow; run the \
             node until `quorate ops snapshots` shows one",
            archive.first_height(),
            home.snapshots_dir().display()
        )
    })?;
    remark(&format!("building the state from the snapshot at {}", snapshot.height()));
    Ok(Ledger::import(folder, &chain, &snapshot)?)
}

fn execute(ledger: &mut Ledger, stored: &ExecutedBlock) -> Result<()> {
    let again = ledger.execute(&stored.block.header, stored.payload.transactions(), &[])?;
    let (computed, certified) = (again.state_root, stored.block.result.state_root);
    ensure!(
        computed == certified && again.receipts == stored.receipts,
        "this build gives it other receipts or another state root ({computed}) than the network \
         did ({certified}); use the release that the network runs"
    );
    ledger.commit(stored.height(), again.changes)?;
    Ok(ledger.durable(stored.height())?)
}
