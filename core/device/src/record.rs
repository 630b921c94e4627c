//! What a validator stores: a version, a mark of its key and chain, and then a slot's fields.

use quorate_core::codec::{self, CodecError};
use quorate_core::{Block, Certificate, Digest, Domain, PublicKey, Signature};

use crate::bytes::{Reader, Writer};
use crate::{Error, Slot, Store};

const VERSION: u8 = 1;
const OWNER: Domain = Domain::new("quorate device store 1");

pub const HEAD_BYTES: usize = 1 + 8;

/// How every record of one key on one chain begins.
#[derive(Clone, Copy, Default)]
pub struct Head([u8; HEAD_BYTES]);

impl Head {
    pub fn new(genesis: &Digest, key: &PublicKey) -> Self {
        let mut head = [VERSION; HEAD_BYTES];
        head[1..].copy_from_slice(&OWNER.hash_pair(genesis, &Digest(key.0)).0[..HEAD_BYTES - 1]);
        Self(head)
    }

    pub fn begin(self, buffer: &mut [u8]) -> Writer<'_> {
        let mut writer = Writer::new(buffer, 0);
        writer.bytes(&self.0);
        writer
    }

    /// The fields of the record in `slot`, which is left at the start of `buffer`.
    pub fn read<'a, S: Store>(
        self,
        store: &mut S,
        slot: Slot,
        buffer: &'a mut [u8],
    ) -> Result<Option<&'a [u8]>, Error<S::Error>> {
        let Some(length) = store.read(slot, buffer).map_err(Error::Store)? else { return Ok(None) };
        let rest = codec::strip_version(&buffer[..length], VERSION)?;
        rest.strip_prefix(&self.0[1..]).map(Some).ok_or(Error::ForeignStore)
    }
}

/// The fields of [`Slot::Block`] and of [`Slot::Checkpoint`].
pub struct Final<'a, const N: usize> {
    pub block: Block,
    /// The certificate that committed it. Only a checkpoint's is sure to be the block's own.
    pub certificate: Certificate<Signature, N>,
    /// The block's payload, or in a checkpoint the state after it.
    pub rest: &'a [u8],
}

impl<'a, const N: usize> Final<'a, N> {
    #[inline(never)]
    pub fn decode(fields: &'a [u8]) -> Result<Self, CodecError> {
        let mut reader = Reader(fields);
        Ok(Self { block: reader.value()?, certificate: reader.value()?, rest: reader.0 })
    }
}
