//! A [`VoteSignature`] as hex, whose length gives its kind, for `#[serde(with = "vote_signature")]`.
use quorate_actors::VoteSignature;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// Writes lower-case hex.
pub fn serialize<S: Serializer>(
    signature: &VoteSignature,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(signature.bytes()))
}

/// Reads hex.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<VoteSignature, D::Error> {
    let bytes = hex::decode(String::deserialize(deserializer)?).unwrap_or_default();
    VoteSignature::from_bytes(&bytes)
        .ok_or_else(|| D::Error::custom("expected 128 hex digits, or 192 for BLS"))
}
