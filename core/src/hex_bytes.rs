//! Fixed-size byte strings that people read and type as hex.

use core::fmt;

/// Text that is not the expected number of hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {digits} hex digits")]
pub struct NotHex {
    digits: usize,
}

pub(crate) fn parse<const LEN: usize>(text: &str) -> Result<[u8; LEN], NotHex> {
    let mut bytes = [0; LEN];
    hex::decode_to_slice(text, &mut bytes).map_err(|_| NotHex { digits: 2 * LEN })?;
    Ok(bytes)
}

/// Writes lower-case hex; a precision, as in `{:.8}`, shortens it.
pub(crate) fn write(bytes: &[u8], formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut buffer = [0; 192];
    let digits = &mut buffer[..2 * bytes.len()];
    hex::encode_to_slice(bytes, digits).map_err(|_| fmt::Error)?;
    formatter.pad(core::str::from_utf8(digits).map_err(|_| fmt::Error)?)
}

macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident, $len:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(bincode::Encode, bincode::Decode)]
        // A small processor then copies it by words, with far less code.
        #[cfg_attr(target_os = "none", repr(align(4)))]
        pub struct $name(pub [u8; $len]);

        /// As whole numbers, which hash tables take several times faster than a slice.
        impl core::hash::Hash for $name {
            #[inline]
            fn hash<H: core::hash::Hasher>(&self, hasher: &mut H) {
                for word in self.0.as_chunks().0 {
                    hasher.write_u128(u128::from_ne_bytes(*word));
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                $crate::hex_bytes::write(&self.0, formatter)
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(formatter, "{self:.8}")
            }
        }

        impl core::str::FromStr for $name {
            type Err = $crate::NotHex;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::hex_bytes::parse(text).map(Self)
            }
        }

        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> alloc::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let pattern = alloc::format!("^[0-9a-fA-F]{{{}}}$", 2 * $len);
                schemars::json_schema!({ "type": "string", "pattern": pattern })
            }
        }

        #[cfg(feature = "serde")]
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::hex_bytes::FromText(core::marker::PhantomData))
            }
        }
    };
}
pub(crate) use hex_bytes;

#[cfg(feature = "serde")]
pub(crate) struct FromText<T>(pub core::marker::PhantomData<T>);

#[cfg(feature = "serde")]
impl<T: core::str::FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}
