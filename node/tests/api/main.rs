//! The HTTP API of a real node, run in this process.

mod access;
mod batches;
mod bounds;
mod broadcast;
mod chain;
mod conduct;
mod description;
mod embedding;
mod fixture;
mod lifecycle;
mod pages;
mod reads;
mod staking;
mod tls;
mod transactions;
