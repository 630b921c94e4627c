//! The hashes that define a state root: that of a binary trie over the hashes of the keys, in
//! which every inner node has two children.

use core::cmp::Ordering;
use core::hash::{Hash, Hasher};
use core::ops::Deref;

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use crate::{Digest, Domain};

const KEY: Domain = Domain::new("quorate state key 1");
const VALUE: Domain = Domain::new("quorate state value 1");
const SHORT_LEAF: Domain = Domain::new("quorate state short leaf 1");
const LONG_LEAF: Domain = Domain::new("quorate state long leaf 1");

/// With the bit in the key, a fork is a single block of BLAKE3.
const fn fork_domain(bit: u8) -> Domain {
    let mut domain = Domain::new("quorate state fork 1 000");
    domain.0[21] += bit / 100;
    domain.0[22] += bit / 10 % 10;
    domain.0[23] += bit % 10;
    domain
}

static FORKS: [Domain; 256] = {
    let mut forks = [KEY; 256];
    let mut bit = 0;
    while bit < forks.len() {
        forks[bit] = fork_domain(bit as u8);
        bit += 1;
    }
    forks
};

/// The longest value.
pub const MAX_VALUE_BYTES: usize = 1 << 20;
/// The longest value that a leaf holds itself.
const SHORT_BYTES: usize = 32;

/// The hash of the node whose keys part at `bit`. Beside an empty side there is no node.
#[inline]
pub fn fork(bit: u8, left: &Digest, right: &Digest) -> Digest {
    match (*left, *right) {
        (only, Digest::ZERO) | (Digest::ZERO, only) => only,
        // A small processor has no room for the table.
        _ if usize::BITS < 64 => fork_domain(bit).hash_pair(left, right),
        _ => FORKS[usize::from(bit)].hash_pair(left, right),
    }
}

/// The hash of a key, which is its path in the trie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct KeyHash(pub [u8; 32]);

impl KeyHash {
    /// Hashes `key`.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self(KEY.hash_bytes(key).0)
    }

    /// Hashes the key that is `prefix` followed by `rest`.
    pub fn of_parts(prefix: &[u8], rest: &[u8]) -> Self {
        Self(blake3::Hasher::new_keyed(&KEY.0).update(prefix).update(rest).finalize().into())
    }

    /// Bit 0 is the highest of the first byte, so that the order of keys is that of the leaves.
    #[inline]
    pub fn bit(&self, bit: u8) -> bool {
        self.0[usize::from(bit / 8)] & (0x80 >> (bit % 8)) != 0
    }

    /// The bit at which the two part, if they differ.
    #[inline]
    pub fn first_difference(&self, other: &Self) -> Option<u8> {
        let (ours, theirs) = (self.halves(), other.halves());
        match (ours.0 ^ theirs.0, ours.1 ^ theirs.1) {
            (0, 0) => None,
            (0, low) => Some(128 + low.leading_zeros() as u8),
            (high, _) => Some(high.leading_zeros() as u8),
        }
    }

    /// The first `bits` bits, followed by zeros.
    #[inline]
    #[must_use]
    pub fn truncated(mut self, bits: u8) -> Self {
        let byte = usize::from(bits / 8);
        self.0[byte] &= !(0xff >> (bits % 8));
        self.0[byte + 1..].fill(0);
        self
    }

    /// As numbers, keys compare without a call to `memcmp`.
    #[inline]
    fn halves(&self) -> (u128, u128) {
        let (halves, _) = self.0.as_chunks();
        (u128::from_be_bytes(halves[0]), u128::from_be_bytes(halves[1]))
    }
}

impl Ord for KeyHash {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.halves().cmp(&other.halves())
    }
}

impl PartialOrd for KeyHash {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Nobody can find many keys whose hashes share a half.
impl Hash for KeyHash {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.halves().0);
    }
}

/// A value of up to 32 bytes, padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Short {
    len: u8,
    bytes: [u8; SHORT_BYTES],
}

impl Short {
    /// `None` if `value` is too long.
    #[inline]
    pub fn new(value: &[u8]) -> Option<Self> {
        let mut bytes = [0; SHORT_BYTES];
        bytes.get_mut(..value.len())?.copy_from_slice(value);
        Some(Self { len: value.len() as u8, bytes })
    }
}

impl Deref for Short {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// What a leaf holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// The value itself.
    Short(Short),
    /// The hash of a longer value.
    Long(Digest),
}

impl Content {
    /// Stands in the place of the length.
    const LONG_TAG: u8 = u8::MAX;

    /// What a leaf holds for `value`.
    pub fn of(value: &[u8]) -> Self {
        Short::new(value).map_or_else(|| Self::Long(long_value_hash(value)), Self::Short)
    }

    /// The hash of the leaf of `key`.
    #[inline]
    pub fn leaf_hash(&self, key: &KeyHash) -> Digest {
        match self {
            Self::Short(value) => SHORT_LEAF
                .hash_bytes(&[key.0, value.bytes].as_flattened()[..key.0.len() + value.len()]),
            Self::Long(hash) => LONG_LEAF.hash_pair(&Digest(key.0), hash),
        }
    }
}

impl Encode for Content {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        match self {
            Self::Short(value) => {
                value.len.encode(encoder)?;
                value.iter().try_for_each(|byte| byte.encode(encoder))
            }
            Self::Long(hash) => (Self::LONG_TAG, hash).encode(encoder),
        }
    }
}

impl<C> Decode<C> for Content {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let len = u8::decode(decoder)?;
        if len == Self::LONG_TAG {
            return Digest::decode(decoder).map(Self::Long);
        }
        let mut bytes = [0; SHORT_BYTES];
        for byte in bytes.get_mut(..len.into()).ok_or(DecodeError::LimitExceeded)? {
            *byte = u8::decode(decoder)?;
        }
        Ok(Self::Short(Short { len, bytes }))
    }
}

bincode::impl_borrow_decode!(Content);

/// What stands in a leaf for a value that is not [`Short`].
pub fn long_value_hash(value: &[u8]) -> Digest {
    VALUE.hash_bytes(value)
}
