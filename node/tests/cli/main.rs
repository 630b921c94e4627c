//! Drives the real `quorate` program, as its users do.

mod aggregates;
mod broadcast;
mod deployment;
mod devnet;
mod founding;
mod harness;
mod help;
mod joining;
mod lanes;
mod library;
mod name_dumps;
mod names;
mod network;
mod offline;
mod retries;
mod staking;
mod tenants;
mod verification;
