//! A deterministic simulator for the quorate core.
//!
//! [`host`] wraps one replica and has no randomness. [`run`] plays a whole network of hosts from
//! one seed, and [`campaign()`] many. `docs/simulation.md` says what is injected and checked.

mod adversary;
pub mod application;
mod campaign;
mod checker;
pub mod dice;
pub mod disk;
pub mod host;
pub mod keys;
mod memory;
pub mod mistake;
mod plan;
mod trace;
mod world;

pub use campaign::{Counts, Outcome, campaign, run, run_traced};
pub use checker::{Check, Failure};
