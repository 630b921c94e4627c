//! Kills, pauses and damages real node processes. `docs/fault-testing.md` lists the faults.
#![cfg(target_os = "linux")]

mod backups;
mod cluster;
mod copies;
mod crashes;
mod damage;
mod doctor;
mod files;
mod full_disk;
#[allow(dead_code, reason = "the command line's tests use the rest")]
#[path = "../cli/harness.rs"]
mod harness;
mod lifecycle;
mod membership;
mod outages;
mod participation;
mod pruning;
mod rolling_restart;
mod snapshots;
mod traffic;
mod twins;
