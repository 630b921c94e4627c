//! What tells one chain from every other.

use core::fmt;
use core::str::FromStr;

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use crate::Digest;

/// Text that can't be a chain id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a chain id is 1 to {} ASCII letters, digits, '-', '_' and '.'", ChainId::MAX_BYTES)]
pub struct BadChainId;

/// A chain's name. There is no default.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChainId(heapless::String<{ ChainId::MAX_BYTES }>);

impl ChainId {
    /// The longest id.
    pub const MAX_BYTES: usize = 64;

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ChainId {
    type Err = BadChainId;

    fn from_str(text: &str) -> Result<Self, BadChainId> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if text.is_empty() || !text.bytes().all(allowed) {
            return Err(BadChainId);
        }
        text.parse().map(Self).map_err(|_| BadChainId)
    }
}

impl fmt::Display for ChainId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A one-byte length, then the text.
impl Encode for ChainId {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.0.len() as u8).encode(encoder)?;
        self.0.bytes().try_for_each(|byte| byte.encode(encoder))
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for ChainId {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        "ChainId".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let pattern = alloc::format!("^[A-Za-z0-9._-]{{1,{}}}$", Self::MAX_BYTES);
        schemars::json_schema!({ "type": "string", "pattern": pattern })
    }
}

impl<C> Decode<C> for ChainId {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let mut buffer = [0; Self::MAX_BYTES];
        let length = usize::from(u8::decode(decoder)?);
        let text = buffer.get_mut(..length).ok_or(DecodeError::LimitExceeded)?;
        for byte in &mut *text {
            *byte = u8::decode(decoder)?;
        }
        let id = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        id.ok_or(DecodeError::Other("not a chain id"))
    }
}
bincode::impl_borrow_decode!(ChainId);

#[cfg(feature = "serde")]
impl serde::Serialize for ChainId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for ChainId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(crate::hex_bytes::FromText(core::marker::PhantomData))
    }
}

/// A chain. Two that were given one name still differ by their genesis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Chain {
    /// Its name.
    pub id: ChainId,
    /// The hash of its genesis.
    pub genesis: Digest,
}
