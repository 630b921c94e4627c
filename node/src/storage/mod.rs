//! The data folder: real files for the log, the index of transactions by id, and each lane's history.

mod file_disk;
mod index;
mod lanes;
mod participation;
mod space;
mod upkeep;

pub use file_disk::FileDisk;
pub use index::{Located, TransactionIndex};
pub use lanes::{LaneBlock, LaneStore, PAGE_IDS};
pub use participation::{EpochRecord, Participation, RECORDED_EPOCHS, ValidatorRecord};
pub use space::DiskSpace;
pub use upkeep::{PruningHold, Upkeep};

#[cfg(test)]
mod measurements;
