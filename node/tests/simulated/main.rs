//! The real ledger and real keys, in the simulator of whole nodes.

mod aggregates;
mod elections;
mod evidence;
mod examples;
mod harness;
mod limits;
mod snapshots;
mod transfers;
