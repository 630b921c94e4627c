//! How much room a disk has.

use std::io;
use std::path::Path;

/// The size of a file system, and what is left of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskSpace {
    /// What a process without privileges may still write; 0 if no file can be made.
    pub free_bytes: u64,
    /// All of it.
    pub total_bytes: u64,
}

impl DiskSpace {
    /// That of the file system that holds `path`.
    pub fn at(path: &Path) -> io::Result<Self> {
        let stats = rustix::fs::statvfs(path)?;
        // Some file systems don't count their inodes, and give 0 for both.
        let out_of_inodes = stats.f_files > 0 && stats.f_favail == 0;
        let free_blocks = if out_of_inodes { 0 } else { stats.f_bavail };
        Ok(Self {
            free_bytes: free_blocks.saturating_mul(stats.f_frsize),
            total_bytes: stats.f_blocks.saturating_mul(stats.f_frsize),
        })
    }
}
