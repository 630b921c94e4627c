//! Makes a home's data folder from a backup.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use quorate_actors::log::Log;
use quorate_ledger::Ledger;

use super::manifest::{Listed, Manifest, Summary};
use super::{LOG_DIR, Progress, SNAPSHOTS_DIR, check, names_in, sync_folder};
use crate::client::Lineage;
use crate::home::{
    ApplicationKind, CONFIG_FILE, Config, DATA_DIR, GENESIS_FILE, Genesis, HomeLock, KEY_FILE,
    STATE_DIR, SecretKey,
};
use crate::storage::FileDisk;

/// In the data folder. Nothing leaves it until all is checked.
const STAGING_DIR: &str = "restoring";

/// Restores the backup in `from` into the home `dir`, which need not exist and must have no data.
/// Files that the home has stay. Its key is its own, or else `key`, or else the backup's.
pub fn restore(
    from: &Path,
    dir: &Path,
    key: Option<SecretKey>,
    progress: &mut dyn Progress,
) -> Result<Summary> {
    let manifest = Manifest::read(from)?;
    check_chain(&manifest.summary, from, dir)?;
    check_key(&manifest.summary, dir, key.as_ref())?;
    let data = dir.join(DATA_DIR);
    fs::create_dir_all(dir).with_context(|| format!("can't create {}", dir.display()))?;
    let _lock = HomeLock::take(dir)?;
    if let Some(name) = names_in(&data)?.iter().find(|name| *name != STAGING_DIR) {
        bail!(
            "{} exists, and a restore never overwrites data; move {} away first",
            data.join(name).display(),
            data.display()
        );
    }

    let staging = data.join(STAGING_DIR);
    let clear = || match fs::remove_dir_all(&staging) {
        Err(cause) if staging.exists() => bail!("can't remove {}: {cause}", staging.display()),
        _ => Ok(()),
    };
    clear()?;
    let staged = stage(&manifest, from, &staging, progress)
        .with_context(|| format!("the backup in {} was not restored", from.display()));
    let installed = staged.and_then(|()| install(&staging, dir, key));
    let cleared = clear();
    installed.and(cleared).map(|()| manifest.summary)
}

fn check_chain(backup: &Summary, from: &Path, dir: &Path) -> Result<()> {
    let path = dir.join(GENESIS_FILE);
    if path.exists() {
        let own = Genesis::read(&path)?;
        ensure!(
            own.hash() == backup.genesis_hash,
            "the backup in {} is of the chain {} with genesis hash {}, but {} is of {} with {}; \
             use a backup of that chain, or a new home",
            from.display(),
            backup.chain_id,
            backup.genesis_hash,
            path.display(),
            own.chain_id,
            own.hash()
        );
    }
    Ok(())
}

fn check_key(backup: &Summary, dir: &Path, given: Option<&SecretKey>) -> Result<()> {
    let path = dir.join(KEY_FILE);
    if path.exists() {
        let own = SecretKey::read(&path)?.public_key();
        let agrees = given.is_none_or(|given| given.public_key() == own);
        ensure!(agrees, "{} holds another key, and is never overwritten", path.display());
    } else {
        ensure!(
            given.is_some() || backup.with_key,
            "neither {} nor the backup holds a key; give the key of {} with --key FILE, or a new \
             one from `quorate keygen`",
            dir.display(),
            backup.node
        );
    }
    Ok(())
}

/// Copies and checks every file, and builds what a start would take long over.
fn stage(manifest: &Manifest, from: &Path, to: &Path, progress: &mut dyn Progress) -> Result<()> {
    progress.stage("copying the files and checking their hashes");
    let folders = [LOG_DIR, SNAPSHOTS_DIR].map(|name| to.join(name));
    folders.iter().try_for_each(|folder| FileDisk::open(folder).map(drop))?;
    let sizes = manifest.files.iter().map(|file| file.bytes);
    let (mut done, total) = (0, sizes.fold(0, u64::saturating_add));
    for listed in &manifest.files {
        // A key is not copied with the usual rights to read it.
        let copy = (listed.name != KEY_FILE).then(|| to.join(&listed.name));
        let found = Listed::read(from, &listed.name, copy.as_deref(), |count| {
            done += count;
            progress.bytes(done, total);
        })?;
        let (path, bytes) = (from.join(&listed.name), listed.bytes);
        ensure!(found.bytes == bytes, "{} has {} bytes, not {bytes}", path.display(), found.bytes);
        ensure!(found == *listed, "{} is damaged: it has another hash", path.display());
    }
    folders.iter().try_for_each(|folder| sync_folder(folder))?;
    if manifest.summary.with_key {
        SecretKey::read(&from.join(KEY_FILE))?.write_new(&to.join(KEY_FILE))?;
    }
    Config::read(&to.join(CONFIG_FILE))?;
    let genesis = Genesis::read(&to.join(GENESIS_FILE))?;
    let chain = genesis.chain();
    ensure!(chain.genesis == manifest.summary.genesis_hash, "it holds another chain's genesis");

    progress.stage("checking the blocks and their certificates");
    let (_, snapshot) = check::copies(to, chain.genesis)?;
    let (log, _) = Log::open(FileDisk::open(to.join(LOG_DIR))?, chain.genesis)?;
    log.rebuild_heights()?;
    let archive = log.archive();
    // Each block names its parent, so the last one's certificate vouches for all.
    if let Some(proof) = archive.proof(archive.height())? {
        let lineage = Lineage::at(&genesis, &*archive, proof.epoch)?;
        lineage.check_proof(&proof).with_context(|| format!("block {}", archive.height()))?;
    }

    // One that came from peers may lie above the log. The first start then puts it in place.
    if let Some(snapshot) = snapshot
        && let Some(summary) = archive.summary(snapshot.height())?
        && genesis.application == ApplicationKind::Ledger
    {
        ensure!(summary.block == snapshot.head.block, "its snapshot is not of its log's chain");
        progress.stage("building the state from the snapshot");
        Ledger::import(&to.join(STATE_DIR), &chain, &snapshot)?;
    }
    Ok(())
}

/// Moves the checked files into the home, in an order after each step of which a start is safe.
fn install(staging: &Path, dir: &Path, key: Option<SecretKey>) -> Result<()> {
    if let Some(key) = key.filter(|_| !dir.join(KEY_FILE).exists()) {
        key.write_new(&dir.join(KEY_FILE))?;
    }
    for name in [KEY_FILE, GENESIS_FILE, CONFIG_FILE].iter().filter(|it| !dir.join(it).exists()) {
        // The data folder may be a file system of its own, which no rename can leave.
        crate::home::copy_new(&staging.join(name), &dir.join(name))?;
    }
    let data = dir.join(DATA_DIR);
    for name in [SNAPSHOTS_DIR, LOG_DIR, STATE_DIR].iter().filter(|it| staging.join(it).exists()) {
        let path = data.join(name);
        fs::rename(staging.join(name), &path)
            .with_context(|| format!("can't write {}", path.display()))?;
        sync_folder(&data)?;
    }
    Ok(())
}
