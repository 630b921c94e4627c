//! Tokens, which open a node's API, or a restricted dataspace in it.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use quorate_actors::DataspaceId;
use quorate_core::{Digest, Domain, NotHex};
use serde::Deserialize;

use super::files;

const HASH: Domain = Domain::new("quorate api token 1");
const MAX_FILE_BYTES: u64 = 1024;

/// A secret of 32 random bytes. Nodes keep only its hash.
#[derive(Clone)]
pub struct Token(Digest);

/// Lets the holder of one token see one dataspace, and its restricted lanes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenGrant {
    /// The dataspace's id.
    pub dataspace: DataspaceId,
    /// The [token's hash](Token::hash).
    pub hash: Digest,
}

impl Token {
    /// A new token.
    pub fn generate() -> Self {
        Self(Digest(rand::random()))
    }

    /// Reads a file that holds a token in hex.
    pub fn read(path: &Path) -> Result<Self> {
        // The next error would print it.
        let is_secret = path.to_str().is_some_and(|text| text.parse::<Self>().is_ok());
        ensure!(!is_secret || path.exists(), "give the file that holds the token, not the token");
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        text.trim().parse().with_context(|| format!("{} is not a token", path.display()))
    }

    /// Writes it to a new file that only its owner can read.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        files::write_new(path, &format!("{}\n", self.secret()), files::PRIVATE)
    }

    /// The token as it is sent.
    pub fn secret(&self) -> String {
        self.0.to_string()
    }

    /// What a node's configuration lists.
    pub fn hash(&self) -> Digest {
        HASH.hash(&self.0)
    }
}

impl FromStr for Token {
    type Err = NotHex;

    fn from_str(text: &str) -> Result<Self, NotHex> {
        text.parse().map(Self)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

impl TokenGrant {
    /// Its table in `config.toml`.
    pub fn to_toml(&self) -> String {
        format!("\n[[tokens]]\ndataspace = {}\nhash = \"{}\"\n", self.dataspace, self.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_given_in_place_of_its_file_is_not_printed() {
        let secret = Token::generate().secret();
        let error = format!("{:#}", Token::read(Path::new(&secret)).err().unwrap());
        assert!(error.contains("give the file") && !error.contains(&secret), "{error}");
    }
}
