//! Whether a disk is full, or soon will be.

use indicatif::HumanBytes;

use crate::api::json::{Finding, Trouble};
use crate::storage::DiskSpace;

/// A disk is full below this or a hundredth of its size, whichever is less.
const FULL_BYTES: u64 = 64 << 20;
/// It is low below this or a tenth of its size, whichever is less.
const LOW_BYTES: u64 = 10 << 30;

pub(super) const REMEDY: &str = "Free space on that disk, or enlarge it. Remove nothing from \
    data/log by hand: `keep_blocks` under [storage] in config.toml bounds it. A node that a full \
    disk has stopped loses nothing, and only needs starting again.";

pub(super) fn examine(DiskSpace { free_bytes, total_bytes }: DiskSpace) -> Option<Finding> {
    let (free, total) = (HumanBytes(free_bytes), HumanBytes(total_bytes));
    let cause = |how| format!("The disk of the data folder is {how}: {free} of {total} are free.");
    if free_bytes < FULL_BYTES.min(total_bytes / 100) {
        Some(Finding::error(Trouble::DiskFull, cause("full"), REMEDY))
    } else if free_bytes < LOW_BYTES.min(total_bytes / 10) {
        Some(Finding::warning(Trouble::DiskLow, cause("nearly full"), REMEDY))
    } else {
        None
    }
}
