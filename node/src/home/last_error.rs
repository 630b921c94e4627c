//! The last error of a node's latest run, kept for `quorate doctor`, which can't read its log.

use std::fs;
use std::path::{Path, PathBuf};

use quorate_actors::system_time_ms;
use serde::{Deserialize, Serialize};

use super::{DATA_DIR, json_file, names_in, read_text};

const FILE: &str = "last-error.json";
const VERSION: u32 = 1;
/// A longer message is cut short.
const MAX_MESSAGE_CHARS: usize = 2_000;
const MAX_FILE_BYTES: u64 = 16 << 10;

/// It is only a hint, so a failure to write or read it is passed over.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastError {
    version: u32,
    pub time_ms: u64,
    pub message: String,
}

fn path(home: &Path) -> PathBuf {
    home.join(DATA_DIR).join(FILE)
}

impl LastError {
    pub fn read(home: &Path) -> Option<Self> {
        json_file::parse_versioned(&read_text(&path(home), MAX_FILE_BYTES).ok()?, VERSION).ok()
    }

    /// It makes no data folder, and leaves an empty one empty: a restore needs that.
    pub fn write(home: &Path, message: &str) {
        if names_in(&home.join(DATA_DIR)).is_ok_and(|names| !names.is_empty()) {
            let message = message.chars().take(MAX_MESSAGE_CHARS).collect();
            let error = Self { version: VERSION, time_ms: system_time_ms(), message };
            let _ = fs::write(path(home), json_file::to_text(&error));
        }
    }

    pub fn forget(home: &Path) {
        let _ = fs::remove_file(path(home));
    }
}
