//! Domain names, owned by claim and vote. `docs/names.md` gives the rules.

mod domain;
mod electorate;
mod event;
mod founding;
mod listing;
mod reader;
mod records;
mod resolve;
mod run;
mod threshold;

pub use domain::{BadDomain, DomainName};
use electorate::ELECTORATE_KEY;
pub use electorate::{Electorate, MAX_VOTERS, NamePolicy, TieBreaker};
pub use event::{ClaimDetails, Clients, MAX_CLIENTS_BYTES, MAX_HASH_BYTES, NameEvent, NameLimit};
pub use founding::{ImportError, ImportedNames, NamesGenesis};
pub use listing::{ListedClaim, Listing, NameVote};
pub use reader::{NamePage, NameProof, NameReading, NamesReader, verify_name};
pub use records::{MAX_CLAIMS, MAX_VOTES, NameCounts, NameFailure, OPEN_CLAIMS, OPEN_VOTES};
pub use resolve::{NameQuorum, NameStatus, Resolution, TalliedClaim, TalliedVote};
pub(crate) use run::{apply, change_voters};
pub use threshold::Threshold;

use quorate_core::codec::{self, BorrowDecode, CodecError};
use quorate_state::Value;

use crate::stored::to_value;

/// A stored value. Nothing is stored for the default one.
fn decode<T>(stored: Option<Value>) -> Result<T, CodecError>
where
    T: Default + for<'a> BorrowDecode<'a, ()>,
{
    stored
        .map_or_else(|| Ok(T::default()), |bytes| codec::decode::<T, { Value::MAX_BYTES }>(&bytes))
}

/// What [`decode`] reads.
fn encode<T: Default + PartialEq + codec::Encode>(value: &T) -> Option<Value> {
    (*value != T::default()).then(|| to_value(value))
}
