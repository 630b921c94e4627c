//! A small complete validator, with no allocator and no I/O of its own.
//!
//! Its author supplies a key, a [`Transport`], a [`Clock`], a [`Store`] and an [`Application`], and
//! names their types in a [`Device`]. The [`Validator`] then needs three things of the main loop:
//! [`Validator::receive`] for each frame, [`Validator::poll`] by its [deadline](Validator::deadline),
//! and [`Validator::submit`] for each transaction. The rules and the timeout policy are the core's,
//! as on a server. `docs/devices.md` is the guide.
#![no_std]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod application;
mod bytes;
mod error;
mod flash;
mod frame;
mod genesis;
mod key;
mod parts;
mod payload;
mod pool;
mod record;
mod shelf;
mod validator;

pub use application::{Application, Notice};
pub use error::{BadFrame, Error, Rejected};
pub use flash::{FlashError, FlashStore};
pub use genesis::{Genesis, Limits};
pub use parts::{Clock, Device, Parts, Slot, Store, Transport};
pub use payload::Payload;
pub use quorate_core::{
    self, Block, Certificate, Digest, Ed25519, Header, Height, PublicKey, Scheme, Signature,
    Standing, Timing, To, ValidatorSet, View,
};
pub use validator::{Status, Validator};
