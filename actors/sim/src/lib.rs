//! A deterministic simulator of whole quorate nodes: the real actors and the real log, on a
//! virtual clock, network and disk.
//!
//! [`simulate`] gives a script a [`World`] to direct, and [`run`] plays the random script that a
//! seed stands for. `docs/node-simulation.md` says what is injected and checked.
//!
//! To test your own parts, make the calls of [`Replace`] on a [`Setup`], as on a node's builder.

mod adversary;
mod campaign;
mod checker;
mod machine;
mod network;
mod plan;
mod program;
mod report;
mod trace;
mod transaction;
mod world;

pub use adversary::{SnapshotLie, Tactic};
pub use campaign::{run, run_with};
pub use checker::{Check, Failure};
pub use machine::{DAWN_MS, Files, Launch, Thread};
pub use network::Quality;
pub use plan::{Role, Setup, Workload};
pub use program::Program;
pub use quorate_actors::replace::Replace;
pub use quorate_core_sim::keys::{NodeId, key};
pub use trace::Tracing;
pub use transaction::{Action, forge};
pub use world::{Outcome, World, simulate};

/// Names a machine. It is its key's [`NodeId`] too, except for the second of twins.
pub type HostId = usize;
/// Milliseconds of virtual time.
pub type Millis = u64;
