//! What the example firmware shares with the gateway that runs it in an emulator: an application,
//! a serial link, flash in memory, and what a factory would write there.
#![cfg_attr(target_os = "none", no_std)]

pub mod factory;
pub mod flash;
pub mod meters;
pub mod serial;
#[cfg(not(target_os = "none"))]
pub mod watch;
