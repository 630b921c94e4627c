//! Pending transactions, oldest first.

use quorate_core::Digest;

use crate::bytes::Writer;
use crate::payload::PREFIX_BYTES;
use crate::{Payload, Rejected};

/// The pool holds this many full payloads. When it is full, new transactions are refused.
pub const PAYLOADS: usize = 4;
/// This many dropped transactions are remembered, so that peers don't bring them back. The oldest
/// makes way.
const BANNED: usize = 4;

/// What a pool knows besides its bytes.
#[derive(Default)]
pub struct Index {
    used: usize,
    banned: heapless::HistoryBuf<Digest, BANNED>,
}

pub struct Pool<'a> {
    pub bytes: &'a mut [u8],
    pub index: &'a mut Index,
}

impl Pool<'_> {
    pub fn pending(&self) -> Payload<'_> {
        Payload(&self.bytes[..self.index.used])
    }

    /// The oldest transactions that fill one payload.
    pub fn oldest(&self) -> Payload<'_> {
        let ends = self.pending().iter().scan(0, |end, transaction| {
            *end += PREFIX_BYTES + transaction.len();
            Some(*end)
        });
        let end = ends.take_while(|end| *end <= self.bytes.len() / PAYLOADS).last();
        Payload(&self.bytes[..end.unwrap_or(0)])
    }

    pub fn contains(&self, transaction: &[u8]) -> bool {
        self.pending().iter().any(|pending| pending == transaction)
    }

    /// Peers can't fill the last payload's worth, which is kept for this device's `own`.
    pub fn add(&mut self, transaction: &[u8], own: bool) -> Result<(), Rejected> {
        if self.index.banned.as_slice().contains(&Digest::of(transaction)) {
            return Err(Rejected::Stale);
        }
        let reserved = if own { 0 } else { self.bytes.len() / PAYLOADS };
        let end = self.index.used + PREFIX_BYTES + transaction.len();
        if end + reserved > self.bytes.len() {
            return Err(Rejected::Full);
        }
        Writer::new(self.bytes, self.index.used).sized(transaction);
        self.index.used = end;
        Ok(())
    }

    pub fn retain(&mut self, keep: &mut dyn FnMut(&[u8]) -> bool) {
        let mut at = 0;
        loop {
            let next = Payload(&self.bytes[at..self.index.used]).iter().next();
            let Some(transaction) = next else { return };
            let end = at + PREFIX_BYTES + transaction.len();
            if keep(transaction) {
                at = end;
            } else {
                self.bytes.copy_within(end..self.index.used, at);
                self.index.used -= end - at;
            }
        }
    }

    pub fn ban(&mut self, transaction: &[u8]) {
        self.index.banned.write(Digest::of(transaction));
        self.retain(&mut |pending| pending != transaction);
    }
}
