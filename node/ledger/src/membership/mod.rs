//! Who validates, and under which limits, from epoch to epoch.

mod changes;
mod intake;
mod roster;
mod succession;

pub use changes::{BadAddress, Limit, MAX_STANDBY, check_address};
pub(crate) use intake::ReadmissionIntake;
pub(crate) use roster::ROSTER_KEY;
pub use roster::{Contact, Leaver, Member, Readmitted, Roster};
pub(crate) use succession::Succession;
