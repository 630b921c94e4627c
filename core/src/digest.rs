//! BLAKE3 hashes, separated by purpose.

use crate::codec::{self, Encode};
use crate::hex_bytes::hex_bytes;

hex_bytes!(
    /// A BLAKE3 hash.
    Digest,
    32
);

/// A purpose for hashing. It is the key of BLAKE3's keyed mode, so hashes for different purposes
/// never coincide, with each other or with [`Digest::of`].
#[derive(Clone, Copy, Debug)]
pub struct Domain(pub(crate) [u8; 32]);

impl Domain {
    /// Pads `name`, of at most 32 bytes, with zeros.
    pub const fn new(name: &str) -> Self {
        let mut key = [0; 32];
        let (start, _) = key.split_at_mut(name.len());
        start.copy_from_slice(name.as_bytes());
        Self(key)
    }

    /// Hashes `bytes` for this purpose.
    pub fn hash_bytes(&self, bytes: &[u8]) -> Digest {
        Digest(blake3::keyed_hash(&self.0, bytes).into())
    }

    /// Hashes the encoding of `value` for this purpose.
    pub fn hash(&self, value: &(impl Encode + ?Sized)) -> Digest {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        codec::encode(value, |bytes| {
            hasher.update(bytes);
        });
        Digest(hasher.finalize().into())
    }

    /// As [`Self::hash`], for a value whose encoding never has more than 256 bytes. Firmware that
    /// hashes no others is spared 2 KB of code and as much of stack.
    pub fn hash_short(&self, value: &impl Encode) -> Digest {
        let mut buffer = [0; 256];
        let bytes = codec::encode_into(value, &mut buffer);
        assert!(bytes.is_ok(), "the value is short");
        self.hash_bytes(bytes.unwrap_or_default())
    }

    /// Hashes two digests, one after the other, for this purpose.
    pub fn hash_pair(&self, left: &Digest, right: &Digest) -> Digest {
        self.hash_bytes([left.0, right.0].as_flattened())
    }
}

impl Digest {
    /// All zeros: the root of an empty tree.
    pub const ZERO: Self = Self([0; 32]);

    /// The plain hash of `bytes`, which is how a transaction gets its id.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}
