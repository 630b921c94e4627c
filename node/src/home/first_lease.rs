//! The first lease of a home that `quorate init` made.
//!
//! A lease is kept in the log, and a log belongs to a genesis, which can't exist before its
//! validators' keys do. So `init` leaves a mark in the data folder, only ever beside a key that it
//! has just made, and the first start trades that mark for the lease before it signs anything.
//! A key that has lost its data has thus lost the mark too, and nothing makes another.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{DATA_DIR, GENESIS_FILE, Home, KEY_FILE, read_text, sync_folder};

/// Holds the public key that has never signed.
pub const MARK_FILE: &str = "never-signed";
const MAX_MARK_BYTES: u64 = 1024;

/// Gives a key that has never signed its first lease, and any other key nothing.
pub fn take_first_lease(dir: &Path) -> Result<()> {
    let data = dir.join(DATA_DIR);
    let mark = data.join(MARK_FILE);
    if !mark.exists() {
        return Ok(());
    }
    let genesis = dir.join(GENESIS_FILE);
    ensure!(genesis.exists(), "copy the chain's signed genesis to {} first", genesis.display());
    let home = Home::load(dir)?;
    let _lock = home.lock()?;
    ensure!(
        read_text(&mark, MAX_MARK_BYTES)?.trim() == home.key.public_key().to_string(),
        "{} is not the key that `init` made here, so it gets no lease; put that key back, or \
         remove {} to run without voting",
        dir.join(KEY_FILE).display(),
        mark.display()
    );
    // There is a log if an earlier start was cut short here.
    if !home.log_dir().exists() {
        home.create_log()?;
    }
    fs::remove_file(&mark)
        .and_then(|()| sync_folder(&data))
        .with_context(|| format!("can't remove {}", mark.display()))
}
