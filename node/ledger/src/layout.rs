//! How accounts, entries and the catalog lie in the state.

use quorate_actors::DataspaceId;
use quorate_core::codec::{self, CodecError};
pub(crate) use quorate_core::light::ledger::{SALT_BYTES, Slot};
use quorate_core::light::ledger::{account_key, decode_balance, entry_prefix};
use quorate_core::{Chain, PublicKey};
use quorate_state::{Identity, Value};

use crate::Catalog;

/// The version of all that this file and [`quorate_core::light::ledger`] define.
const FORMAT: u8 = 2;

/// Absent while the catalog is the default one.
pub(crate) const CATALOG_KEY: &[u8] = b"c";

pub(crate) fn identity(chain: &Chain) -> Identity {
    Identity { genesis: chain.genesis, format: FORMAT }
}

/// An account. Its id is its Ed25519 key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Account {
    /// Its funds.
    pub balance: u64,
}

impl Account {
    pub(crate) fn state_key(dataspace: DataspaceId, id: &PublicKey) -> [u8; 35] {
        account_key(dataspace, id)
    }

    pub(crate) fn encode(&self) -> Value {
        let mut buffer = [0; size_of::<u64>()];
        codec::encode_into(&self.balance, &mut buffer).expect("a balance fits").into()
    }

    pub(crate) fn decode(stored: Option<Value>) -> Result<Option<Self>, CodecError> {
        stored.map(|bytes| Ok(Self { balance: decode_balance(&bytes)? })).transpose()
    }
}

/// What a key of the key-value store holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The account that made the key, and the only one that may change or delete it.
    pub owner: PublicKey,
    /// How many puts the key has had, those before a delete included.
    pub version: u64,
    /// The value.
    pub value: Vec<u8>,
}

impl Entry {
    pub(crate) fn state_key(dataspace: DataspaceId, key: &str) -> Vec<u8> {
        [&entry_prefix(dataspace), key.as_bytes()].concat()
    }

    pub(crate) fn decode(stored: Option<Value>) -> Result<Option<Self>, CodecError> {
        let Slot { puts, live } = Slot::decode(stored.as_deref())?;
        Ok(live.map(|(owner, value)| Self { owner, version: puts, value: value.to_vec() }))
    }
}

impl Catalog {
    pub(crate) fn from_value(stored: Option<Value>) -> Result<Self, CodecError> {
        // The limit counts memory, of which a catalog takes more than it has bytes.
        let decode = |bytes: Value| codec::decode::<_, { 2 * Value::MAX_BYTES }>(&bytes);
        stored.map_or_else(|| Ok(Self::default()), decode)
    }
}
