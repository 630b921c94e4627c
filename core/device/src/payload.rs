//! A list of transactions, as it travels and is stored.

use quorate_core::codec::CodecError;
use quorate_core::{Digest, PayloadCommitment, merkle_root};

use crate::bytes::Reader;

/// The length that stands before each transaction takes this much.
pub(crate) const PREFIX_BYTES: usize = 2;

/// The transactions of a block, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Payload<'a>(pub(crate) &'a [u8]);

impl<'a> Payload<'a> {
    /// Checks that `bytes` are whole transactions, and no longer than `limit`.
    pub(crate) fn decode(bytes: &'a [u8], limit: u16) -> Result<Self, CodecError> {
        if bytes.len() > limit.into() {
            return Err(CodecError::TooLarge);
        }
        let mut reader = Reader(bytes);
        while !reader.0.is_empty() {
            reader.sized()?;
        }
        Ok(Self(bytes))
    }

    /// Each transaction.
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        let mut reader = Reader(self.0);
        core::iter::from_fn(move || reader.sized().ok())
    }

    pub(crate) fn commitment(self) -> PayloadCommitment {
        let count = self.iter().count();
        PayloadCommitment {
            root: root_of(&mut self.iter().map(Digest::of)),
            count: count as u32,
            bytes: (self.0.len() - PREFIX_BYTES * count) as u32,
        }
    }
}

/// One copy of the code serves transactions and receipts.
#[inline(never)]
pub(crate) fn root_of(leaves: &mut dyn Iterator<Item = Digest>) -> Digest {
    merkle_root(leaves)
}
