//! Reads of the committed ledger, and checks of their proofs.

use std::sync::{Arc, PoisonError, RwLock};

use quorate_actors::{DataspaceId, Fatal, StateTip};
use quorate_core::codec::CodecError;
use quorate_core::{Digest, Height, PublicKey};
use quorate_state::{Proof, ProofError, Reader, Value};

use crate::execution::Unreadable;
use crate::hooks::{self, fatal};
use crate::lanes::Router;
use crate::layout::CATALOG_KEY;
use crate::membership::ROSTER_KEY;
use crate::{Account, Catalog, Entry, NamesReader, Roster, StakingReader, StakingRules, UNIVERSAL};

/// What was read, with the state that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading<T> {
    /// The last block that the read reflects.
    pub height: Height,
    /// That block's state root.
    pub state_root: Digest,
    /// The account or entry, unless it is absent.
    pub value: Option<T>,
    /// If asked for, the encoded proof of `value` for [`verify_account`] or [`verify_entry`].
    pub proof: Option<Vec<u8>>,
}

/// The part of the state that changes only between epochs, decoded.
#[derive(Clone)]
pub(crate) struct Regime {
    pub router: Arc<Router>,
    pub roster: Arc<Roster>,
}

impl Regime {
    pub fn new(catalog: Catalog, roster: Roster) -> Self {
        let router = Router::new(catalog, roster.validators().map(Arc::new));
        Self { router: Arc::new(router), roster: Arc::new(roster) }
    }
}

/// Reads the committed ledger from any thread. A read may wait for the disk or for a commit.
#[derive(Clone)]
pub struct LedgerReader {
    state: Reader,
    regime: Arc<RwLock<Regime>>,
    staking: Option<StakingReader>,
}

impl LedgerReader {
    /// `first` is the roster of epoch 0, which the state does not hold.
    pub(crate) fn new(
        state: Reader,
        first: Roster,
        rules: Option<StakingRules>,
    ) -> Result<Self, Fatal> {
        let unread = Arc::new(RwLock::new(Regime::new(Catalog::default(), first.clone())));
        let staking = rules.map(|rules| StakingReader::new(state.clone(), rules));
        let reader = Self { state, regime: unread, staking };
        let catalog = reader.read_catalog(false)?.value.unwrap_or_default();
        let roster = reader.read(ROSTER_KEY, false, Roster::from_value)?.value;
        reader.set_regime(Regime::new(catalog, roster.unwrap_or(first)));
        Ok(reader)
    }

    pub(crate) fn regime(&self) -> Regime {
        self.regime.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_regime(&self, regime: Regime) {
        *self.regime.write().unwrap_or_else(PoisonError::into_inner) = regime;
    }

    /// The committed catalog, from memory. It is never older than a state that was read before.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.regime().router.catalog.clone()
    }

    /// Reads the catalog from the state, with its height. The value is never absent.
    pub fn read_catalog(&self, with_proof: bool) -> Result<Reading<Catalog>, Fatal> {
        self.read(CATALOG_KEY, with_proof, |stored| Catalog::from_value(stored).map(Some))
    }

    /// The committed roster, from memory. It is never older than a state that was read before.
    pub fn roster(&self) -> Arc<Roster> {
        self.regime().roster
    }

    /// The reader of the stake, unless the chain is permissioned.
    pub fn staking(&self) -> Option<&StakingReader> {
        self.staking.as_ref()
    }

    /// The reader of the domain names.
    pub fn names(&self) -> NamesReader<'_> {
        NamesReader(&self.state)
    }

    /// The last committed block.
    pub fn tip(&self) -> StateTip {
        hooks::tip(self.state.tip())
    }

    /// The last block whose changes would survive a crash.
    pub fn written_height(&self) -> Height {
        self.state.written_height()
    }

    /// Reads an account of the dataspace `universal`.
    pub fn account(&self, id: &PublicKey, with_proof: bool) -> Result<Reading<Account>, Fatal> {
        self.account_in(UNIVERSAL, id, with_proof)
    }

    /// Reads an account of any dataspace.
    pub fn account_in(
        &self,
        dataspace: DataspaceId,
        id: &PublicKey,
        with_proof: bool,
    ) -> Result<Reading<Account>, Fatal> {
        self.read(&Account::state_key(dataspace, id), with_proof, Account::decode)
    }

    /// Reads a key of the dataspace `universal`.
    pub fn entry(&self, key: &str, with_proof: bool) -> Result<Reading<Entry>, Fatal> {
        self.entry_in(UNIVERSAL, key, with_proof)
    }

    /// Reads a key of any dataspace.
    pub fn entry_in(
        &self,
        dataspace: DataspaceId,
        key: &str,
        with_proof: bool,
    ) -> Result<Reading<Entry>, Fatal> {
        self.read(&Entry::state_key(dataspace, key), with_proof, Entry::decode)
    }

    fn read<T>(
        &self,
        key: &[u8],
        with_proof: bool,
        decode: fn(Option<Value>) -> Result<Option<T>, CodecError>,
    ) -> Result<Reading<T>, Fatal> {
        let reading = self.state.read(key, with_proof).map_err(fatal)?;
        Ok(Reading {
            height: reading.tip.height,
            state_root: reading.tip.root,
            value: decode(reading.value).map_err(|error| self.unreadable(error.into()))?,
            proof: reading.proof.as_ref().map(Proof::to_bytes),
        })
    }

    pub(crate) fn state(&self) -> &Reader {
        &self.state
    }

    pub(crate) fn unreadable(&self, cause: Unreadable) -> Fatal {
        cause.fatal(&self.state)
    }
}

/// [`verify_account_in`] the dataspace `universal`.
pub fn verify_account(
    state_root: &Digest,
    id: &PublicKey,
    proof: &[u8],
) -> Result<Option<Account>, ProofError> {
    verify_account_in(UNIVERSAL, state_root, id, proof)
}

/// Returns the account that `proof` shows under `state_root`, or `None` if it shows there is none.
pub fn verify_account_in(
    dataspace: DataspaceId,
    state_root: &Digest,
    id: &PublicKey,
    proof: &[u8],
) -> Result<Option<Account>, ProofError> {
    let key = Account::state_key(dataspace, id);
    Ok(Account::decode(Proof::decode(proof)?.verify(state_root, &key)?)?)
}

/// [`verify_entry_in`] the dataspace `universal`.
pub fn verify_entry(
    state_root: &Digest,
    key: &str,
    proof: &[u8],
) -> Result<Option<Entry>, ProofError> {
    verify_entry_in(UNIVERSAL, state_root, key, proof)
}

/// Returns the entry that `proof` shows under `state_root`, or `None` if it shows there is none.
pub fn verify_entry_in(
    dataspace: DataspaceId,
    state_root: &Digest,
    key: &str,
    proof: &[u8],
) -> Result<Option<Entry>, ProofError> {
    let key = Entry::state_key(dataspace, key);
    Ok(Entry::decode(Proof::decode(proof)?.verify(state_root, &key)?)?)
}

/// Returns the catalog that `proof` shows under `state_root`.
pub fn verify_catalog(state_root: &Digest, proof: &[u8]) -> Result<Catalog, ProofError> {
    Ok(Catalog::from_value(Proof::decode(proof)?.verify(state_root, CATALOG_KEY)?)?)
}
