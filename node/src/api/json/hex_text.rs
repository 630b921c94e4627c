//! The schema of bytes in hex, for `#[schemars(with = "HexText")]`.

/// Bytes, in lower-case hex.
#[derive(schemars::JsonSchema)]
pub struct HexText(#[schemars(regex(pattern = "^([0-9a-f]{2})*$"))] pub String);
