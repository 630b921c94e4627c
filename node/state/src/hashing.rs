//! Values, and the hashes that define the root, which the core has for its light client.

use std::ops::Deref;

use bytes::Bytes;
pub use quorate_core::light::trie::KeyHash;
pub(crate) use quorate_core::light::trie::{Content, fork, long_value_hash};
use quorate_core::light::trie::{MAX_VALUE_BYTES, Short};

/// A key's bytes. It is cheap to clone, and a short one needs no allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value(pub(crate) Held);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Short(Short),
    Long(Bytes),
}

impl Value {
    /// The longest value.
    pub const MAX_BYTES: usize = MAX_VALUE_BYTES;

    pub(crate) fn content(&self) -> Content {
        match &self.0 {
            Held::Short(value) => Content::Short(*value),
            Held::Long(value) => Content::Long(long_value_hash(value)),
        }
    }
}

impl From<&[u8]> for Value {
    fn from(value: &[u8]) -> Self {
        Self(
            Short::new(value)
                .map_or_else(|| Held::Long(Bytes::copy_from_slice(value)), Held::Short),
        )
    }
}

impl Deref for Value {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Held::Short(value) => value,
            Held::Long(value) => value,
        }
    }
}
