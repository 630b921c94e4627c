//! A Byzantine-fault-tolerant consensus node.
//!
//! [`NodeBuilder`] starts one inside your program, and the calls of [`Replace`] put your own parts in
//! it. [`embed`] makes an application of a few rules.

pub mod api;
pub mod backup;
pub mod cli;
pub mod client;
mod doctor;
pub mod dump;
pub mod embed;
pub mod home;
pub mod load;
pub mod localnet;
pub mod run;
pub mod storage;

pub use quorate_actors::replace::Replace;
pub use run::{NodeBuilder, RunningNode};
/// For writing parts, at the versions that this crate uses.
pub use {
    actix, bytes, quorate_actors as actors, quorate_core as protocol, quorate_ledger as ledger,
};
