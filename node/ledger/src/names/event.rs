//! What members do: the four events, and what a claim says.

use bincode::{Decode, Encode};
use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BadDomain, DomainName};
use crate::Instruction;

/// The longest `hash` of a claim.
pub const MAX_HASH_BYTES: usize = 512;
/// The longest `clients` of a claim, as JSON without spaces.
pub const MAX_CLIENTS_BYTES: usize = 4096;
/// How deep lists and objects may nest in `clients`, itself included.
const MAX_CLIENTS_DEPTH: usize = 8;
const NO_CLIENTS: &str = "[]";

/// A rule that an event breaks, whatever the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameLimit {
    /// Its domain is none.
    #[error(transparent)]
    Domain(#[from] BadDomain),
    /// Its `hash` has this many bytes.
    #[error("a claim's hash has 1 to {MAX_HASH_BYTES} bytes, and this one has {0}")]
    Hash(usize),
    /// Its `hash` has a space or a control character.
    #[error("a claim's hash has no spaces or control characters")]
    HashCharacter,
    /// Its `clients` have this many bytes.
    #[error("a claim's clients have at most {MAX_CLIENTS_BYTES} bytes of JSON, and these have {0}")]
    ClientsSize(usize),
    /// Its `clients` are other JSON than is allowed.
    #[error(
        "a claim's clients are a JSON list, at most {MAX_CLIENTS_DEPTH} deep, whose numbers are whole"
    )]
    ClientsShape,
    /// A transaction carries its `clients` in another spelling.
    #[error("a claim's clients must be JSON with no spaces and with ascending keys")]
    ClientsNotNormal,
    /// Someone else signed it.
    #[error("nobody claims or votes for another: the event must be signed by {0}")]
    Signer(PublicKey),
}

/// A JSON list of a claim's services, which the chain carries and does not interpret.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "Value", into = "Value")]
#[schemars(extend("type" = "array", "items" = true))]
pub struct Clients(String);

impl Default for Clients {
    fn default() -> Self {
        Self(NO_CLIENTS.to_owned())
    }
}

/// Fractions are left out, since not every program reads and prints them alike.
fn is_plain(value: &Value, depth: usize) -> bool {
    let inner = |value| is_plain(value, depth + 1);
    match value {
        Value::Array(items) => depth < MAX_CLIENTS_DEPTH && items.iter().all(inner),
        Value::Object(fields) => depth < MAX_CLIENTS_DEPTH && fields.values().all(inner),
        Value::Number(number) => number.is_u64() || number.is_i64(),
        _ => true,
    }
}

impl TryFrom<Value> for Clients {
    type Error = NameLimit;

    fn try_from(mut list: Value) -> Result<Self, NameLimit> {
        if list.is_null() {
            return Ok(Self::default());
        }
        if !list.is_array() || !is_plain(&list, 0) {
            return Err(NameLimit::ClientsShape);
        }
        list.sort_all_objects();
        let clients = Self(list.to_string());
        clients.check_size().map(|()| clients)
    }
}

impl From<Clients> for Value {
    fn from(clients: Clients) -> Self {
        serde_json::from_str(&clients.0).unwrap_or_default()
    }
}

impl Clients {
    fn check_size(&self) -> Result<(), NameLimit> {
        let bytes = self.0.len();
        (bytes <= MAX_CLIENTS_BYTES).then_some(()).ok_or(NameLimit::ClientsSize(bytes))
    }

    /// Decoding from bytes takes any text, so what a stranger sent must pass this.
    fn check(&self) -> Result<(), NameLimit> {
        if self.0 == NO_CLIENTS {
            return Ok(());
        }
        self.check_size()?;
        let list: Value = serde_json::from_str(&self.0).map_err(|_| NameLimit::ClientsShape)?;
        (Self::try_from(list)? == *self).then_some(()).ok_or(NameLimit::ClientsNotNormal)
    }
}

/// What a claim says.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Encode,
    Decode,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct ClaimDetails {
    /// What the name stands for, such as a connection key.
    pub hash: String,
    /// Whether the service speaks TLS.
    pub ssl: bool,
    /// Its further services.
    pub clients: Clients,
}

impl ClaimDetails {
    /// Checks the limits.
    pub fn check(&self) -> Result<(), NameLimit> {
        check_claim(&self.hash, &self.clients)
    }
}

fn check_claim(hash: &str, clients: &Clients) -> Result<(), NameLimit> {
    if !(1..=MAX_HASH_BYTES).contains(&hash.len()) {
        return Err(NameLimit::Hash(hash.len()));
    }
    // Not `is_whitespace`, whose answer may change with the compiler's Unicode tables.
    if hash.chars().any(|letter| matches!(letter, '\0'..=' ' | '\u{7f}'..='\u{a0}')) {
        return Err(NameLimit::HashCharacter);
    }
    clients.check()
}

/// One step with a name. Its claimant or voter must sign it.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum NameEvent {
    /// Sets or replaces the claimant's claim.
    ClaimUpsert {
        /// The name.
        domain: DomainName,
        /// The signer.
        claimant: PublicKey,
        /// What the name stands for, such as a connection key.
        hash: String,
        /// The claimant's clock, in milliseconds since 1970. It has no say in the claim's age.
        #[serde(default)]
        timestamp: u64,
        /// Whether the service speaks TLS.
        #[serde(default)]
        ssl: bool,
        /// Its further services.
        #[serde(default)]
        clients: Clients,
    },
    /// Removes the claimant's claim, and the votes for it.
    ClaimRemove {
        /// The name.
        domain: DomainName,
        /// The signer.
        claimant: PublicKey,
    },
    /// Sets the voter's one vote on the name.
    VoteUpsert {
        /// The name.
        domain: DomainName,
        /// Whom it is for.
        claimant: PublicKey,
        /// The signer.
        voter: PublicKey,
    },
    /// Removes the voter's vote, if it is for the claimant.
    VoteRemove {
        /// The name.
        domain: DomainName,
        /// Whom it must be for.
        claimant: PublicKey,
        /// The signer.
        voter: PublicKey,
    },
}

impl From<NameEvent> for Instruction {
    fn from(event: NameEvent) -> Self {
        Self::Name(Box::new(event))
    }
}

impl NameEvent {
    /// The name that it is about.
    pub fn domain(&self) -> &DomainName {
        let (Self::ClaimUpsert { domain, .. }
        | Self::ClaimRemove { domain, .. }
        | Self::VoteUpsert { domain, .. }
        | Self::VoteRemove { domain, .. }) = self;
        domain
    }

    /// Checks that `signer` is the one who acts.
    pub fn check_signer(&self, signer: &PublicKey) -> Result<(), NameLimit> {
        let (Self::ClaimUpsert { claimant: author, .. }
        | Self::ClaimRemove { claimant: author, .. }
        | Self::VoteUpsert { voter: author, .. }
        | Self::VoteRemove { voter: author, .. }) = self;
        (author == signer).then_some(()).ok_or(NameLimit::Signer(*author))
    }

    /// Checks the limits.
    pub fn check(&self) -> Result<(), NameLimit> {
        self.domain().check()?;
        match self {
            Self::ClaimUpsert { hash, clients, .. } => check_claim(hash, clients),
            _ => Ok(()),
        }
    }
}
