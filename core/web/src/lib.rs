//! The WebAssembly inside the npm package: keys, the validator and the light client.
//!
//! Each export takes bytes and gives bytes, and has one caller in `ts/`.
#![no_std]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

extern crate alloc;

mod host;
mod keys;
mod light;
mod page;
mod validator;
