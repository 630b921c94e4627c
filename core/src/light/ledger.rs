//! As much of the built-in ledger's formats as it takes to read what a proof shows.

use bincode::{BorrowDecode, Encode};

use super::trie::MAX_VALUE_BYTES;
use crate::codec::{self, CodecError};
use crate::{DataspaceId, Digest, PublicKey};

/// The dataspace that every chain has.
pub const UNIVERSAL: DataspaceId = 0;
/// The length of the salt that follows a value written in a restricted dataspace. It makes
/// every such value too long to lie in its leaf, where a proof that another key is absent shows it.
pub const SALT_BYTES: usize = 32;

/// Begins an ordinary receipt that is not empty.
pub const RECEIPT_VERSION: u8 = 1;
/// In place of the version: a salt follows, and then the rest of the receipt.
pub const SALTED: u8 = 2;
/// In place of the version: the fee that was paid follows, and then an ordinary receipt.
pub const PAID: u8 = 3;

/// The state's key for account `id`.
#[inline]
pub fn account_key(dataspace: DataspaceId, id: &PublicKey) -> [u8; 35] {
    let mut key = [b'a'; 35];
    key[1..3].copy_from_slice(&dataspace.to_le_bytes());
    key[3..].copy_from_slice(&id.0);
    key
}

/// What comes before a key of the key-value store, in the state's key for it.
#[inline]
pub fn entry_prefix(dataspace: DataspaceId) -> [u8; 3] {
    let [low, high] = dataspace.to_le_bytes();
    [b'k', low, high]
}

/// The balance of the account for which the state holds `stored`.
#[inline]
pub fn decode_balance(stored: &[u8]) -> Result<u64, CodecError> {
    unsalted(stored)
}

fn unsalted<'a, T: BorrowDecode<'a, ()>>(stored: &'a [u8]) -> Result<T, CodecError> {
    match codec::decode_prefix::<T, MAX_VALUE_BYTES>(stored)? {
        (value, salt) if [0, SALT_BYTES].contains(&salt.len()) => Ok(value),
        (_, rest) => Err(CodecError::Trailing(rest.len())),
    }
}

/// What a key of the key-value store holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The account that made the key.
    pub owner: PublicKey,
    /// How many puts the key has had, those before a delete included.
    pub version: u64,
    /// The value.
    pub value: &'a [u8],
}

/// A key in the state. It outlives a delete, so that no version is used twice.
#[derive(Clone, Copy, Debug, Default, Encode, BorrowDecode)]
pub struct Slot<'a> {
    /// How many puts it has had.
    pub puts: u64,
    /// The owner and the value, unless the key is absent.
    pub live: Option<(PublicKey, &'a [u8])>,
}

impl<'a> Slot<'a> {
    /// Reads what the state holds for a key, if anything.
    #[inline]
    pub fn decode(stored: Option<&'a [u8]>) -> Result<Self, CodecError> {
        stored.map_or(Ok(Self::default()), unsalted)
    }

    /// `None` if the key was never put, or has been deleted.
    pub fn entry(self) -> Option<Entry<'a>> {
        self.live.map(|(owner, value)| Entry { owner, version: self.puts, value })
    }
}

/// A receipt of the ledger, as a block holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReceiptParts<'a> {
    /// Only in a restricted dataspace.
    pub salt: Option<Digest>,
    /// What the transaction paid, whether or not it succeeded.
    pub fee: u64,
    /// The ordinary receipt, which is empty for a success without puts.
    pub body: &'a [u8],
}

impl<'a> ReceiptParts<'a> {
    /// Takes `receipt` apart.
    #[inline]
    pub fn of(receipt: &'a [u8]) -> Self {
        let salted = receipt.strip_prefix(&[SALTED]).and_then(<[u8]>::split_first_chunk);
        let (salt, rest) =
            salted.map_or((None, receipt), |(salt, rest)| (Some(Digest(*salt)), rest));
        let paid = rest.strip_prefix(&[PAID]).and_then(<[u8]>::split_first_chunk);
        let paid = paid.map(|(fee, body)| (u64::from_le_bytes(*fee), body));
        let (fee, body) = paid.filter(|(fee, _)| *fee > 0).unwrap_or((0, rest));
        Self { salt, fee, body }
    }

    /// Whether every instruction took effect. Otherwise none did.
    pub fn succeeded(&self) -> bool {
        // The choice's tags are 0 for a success, 1 for a failure and 2 for a success that settles.
        matches!(self.body, [] | [RECEIPT_VERSION, 0 | 2, 0, 0, 0, ..])
    }
}
