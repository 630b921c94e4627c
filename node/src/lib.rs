//! A Byzantine-fault-tolerant consensus node.

pub mod api;
pub mod backup;
pub mod cli;
pub mod client;
mod doctor;
pub mod dump;
pub mod home;
pub mod load;
pub mod localnet;
pub mod run;
pub mod storage;
