//! 64-bit amounts as decimal strings, because many JSON readers round numbers above 2^53.
//! For `#[serde(with = "amount")]` and `#[schemars(with = "amount::Amount")]`.

use std::fmt;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserializer, Serializer};

/// A 64-bit amount, in decimal digits.
#[derive(schemars::JsonSchema)]
pub struct Amount(#[schemars(regex(pattern = "^[0-9]{1,20}$"))] pub String);

/// Writes `amount` as a string.
pub fn serialize<S: Serializer>(amount: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(amount)
}

/// Reads an amount from a string.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    struct Digits;
    impl Visitor<'_> for Digits {
        type Value = u64;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(formatter, "an amount as digits in quotes, from \"0\" to \"{}\"", u64::MAX)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
            text.parse().map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
        }
    }
    deserializer.deserialize_str(Digits)
}
