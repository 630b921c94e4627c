//! What the example programs need of their board.
#![no_std]

pub mod board;

/// The largest set of validators.
pub const VALIDATORS: usize = match option_env!("VALIDATORS") {
    None => 4,
    Some(text) => match usize::from_str_radix(text, 10) {
        Ok(size @ 1..=64) => size,
        _ => panic!("VALIDATORS is a number from 1 to 64"),
    },
};
