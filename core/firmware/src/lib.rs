//! What the example programs need of their board.
#![no_std]

pub mod board;
