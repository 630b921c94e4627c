//! `genesis.json`: what all nodes of a chain start from.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quorate_actors::{DataspaceId, EpochInfo, Fatal, Limits, Validator, ValidatorSet};
use quorate_core::{Anchor, BlsKey, Chain, ChainId, Digest, Domain, Epoch, PublicKey};
use quorate_ledger::{
    Catalog, Ledger, LedgerGenesis, NamesGenesis, Possession, StakingGenesis, UNIVERSAL, amount,
};
use serde::{Deserialize, Serialize};

use super::card::check_possession;
use super::config::check_address;
use super::{ApplicationKind, GenesisSignature, Mode, check_public_key, files, json_file};

const VERSION: u32 = 1;
const HASH: Domain = Domain::new("quorate genesis 1");

/// [`Limits`] as JSON, for `#[serde(with = "ChainLimits")]`.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Limits", deny_unknown_fields)]
#[schemars(description = "What a chain allows in a transaction and in a block.")]
pub struct ChainLimits {
    max_transaction_bytes: u32,
    max_block_bytes: u32,
    max_block_transactions: u32,
    max_lifetime_ms: u64,
    max_clock_drift_ms: u64,
    collectors: u16,
    collectors_from_validators: u16,
}

/// A validator of the first epoch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisValidator {
    /// Its node's key.
    pub key: PublicKey,
    /// Its `host:port` for peers. Without one, it dials the others. The hash leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The key of its votes, in the mode `npos` only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bls_key: Option<BlsKey>,
    /// The proof that goes with `bls_key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub possession: Option<Possession>,
}

impl GenesisValidator {
    /// A validator of a permissioned chain.
    pub fn new(key: PublicKey, address: Option<String>) -> Self {
        Self { key, address, bls_key: None, possession: None }
    }

    /// Its entry in the validator set.
    pub fn keys(&self) -> Validator {
        Validator { node: self.key, bls: self.bls_key }
    }

    fn check(&self, mode: Mode) -> Result<()> {
        check_public_key(&self.key)?;
        self.address.as_deref().map_or(Ok(()), check_address)?;
        match (mode, &self.bls_key, &self.possession) {
            (Mode::Permissioned, None, None) | (Mode::Npos, Some(_), Some(_)) => Ok(()),
            (Mode::Permissioned, ..) => {
                bail!("the mode `{mode}` has no use for `bls_key` or `possession`; leave them out")
            }
            (Mode::Npos, ..) => bail!(
                "the mode `{mode}` needs the `bls_key` and `possession` of {}; they are on the \
                 card that its operator makes with `quorate card`",
                self.key
            ),
        }
    }
}

/// An account that exists from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisAccount {
    /// Its key.
    pub id: PublicKey,
    /// What it holds.
    #[serde(with = "amount")]
    pub balance: u64,
    /// Where it holds that.
    #[serde(default, skip_serializing_if = "is_universal")]
    pub dataspace: DataspaceId,
}

impl GenesisAccount {
    /// An account in the dataspace `universal`.
    pub fn new(id: PublicKey, balance: u64) -> Self {
        Self { id, balance, dataspace: UNIVERSAL }
    }
}

fn is_universal(dataspace: &DataspaceId) -> bool {
    *dataspace == UNIVERSAL
}

/// The start of a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Genesis {
    /// The version of the format.
    pub version: u32,
    /// The chain's name.
    pub chain_id: ChainId,
    /// The time of height 0, in milliseconds since 1970.
    pub time_ms: u64,
    /// How validators are chosen.
    pub mode: Mode,
    /// The state machine.
    pub application: ApplicationKind,
    /// The validators, in the order in which they lead.
    pub validators: Vec<GenesisValidator>,
    /// The ledger's first accounts, in any order.
    #[serde(default)]
    pub accounts: Vec<GenesisAccount>,
    /// The ledger's lanes, dataspaces and routing policy, if they are not the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lanes: Option<Catalog>,
    /// The rules and first bonds, on a chain under stake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staking: Option<StakingGenesis>,
    /// The policy and voters of domain names, and imported ones, if they are not the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<NamesGenesis>,
    /// The limits on transactions and blocks.
    #[serde(with = "ChainLimits")]
    pub limits: Limits,
    /// One from each validator.
    #[serde(default)]
    pub signatures: Vec<GenesisSignature>,
}

impl Genesis {
    /// The largest file that is read.
    pub const MAX_FILE_BYTES: u64 = 2 << 30;

    /// A permissioned genesis with the default limits, and no validators, accounts or signatures.
    pub fn new(chain_id: ChainId, time_ms: u64, application: ApplicationKind) -> Self {
        Self {
            version: VERSION,
            chain_id,
            time_ms,
            mode: Mode::Permissioned,
            application,
            validators: Vec::new(),
            accounts: Vec::new(),
            lanes: None,
            staking: None,
            names: None,
            limits: Limits::default(),
            signatures: Vec::new(),
        }
    }

    /// Reads a file and [checks](Self::check) it. It may still lack signatures.
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, Self::MAX_FILE_BYTES)?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    /// As [`Self::read`], from the file's text.
    pub fn parse(text: &str) -> Result<Self> {
        let genesis: Self = json_file::parse_versioned(text, VERSION)?;
        genesis.check()?;
        Ok(genesis)
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        json_file::to_text(self)
    }

    /// Writes a file. It never overwrites.
    pub fn write_new(&self, path: &Path) -> Result<()> {
        json_file::write_new(path, self)
    }

    /// Checks all but the signatures.
    pub fn check(&self) -> Result<()> {
        json_file::check_version(self.version, VERSION)?;
        self.mode.check_application(self.application)?;
        self.limits.check().map_err(|cause| anyhow!("limits: {cause}"))?;
        let place = |position| format!("validators[{position}]");
        for (position, validator) in self.validators.iter().enumerate() {
            validator.check(self.mode).with_context(|| place(position))?;
        }
        // The set bounds the list, and each proof costs a pairing.
        self.validator_set()?;
        for (position, validator) in self.validators.iter().enumerate() {
            if let Some((bls, proof)) = validator.bls_key.zip(validator.possession) {
                check_possession(&validator.key, &bls, &proof).with_context(|| place(position))?;
            }
        }
        ensure!(
            self.application == ApplicationKind::Ledger || self.accounts.is_empty(),
            "accounts: the application `{}` has none; empty the list",
            self.application
        );
        self.check_lanes().context("lanes")?;
        self.check_names().context("names")?;
        let catalog = self.catalog();
        let mut seen = HashSet::new();
        let mut supply = 0u64;
        for (position, GenesisAccount { id, balance, dataspace }) in
            self.accounts.iter().enumerate()
        {
            check_public_key(id).with_context(|| format!("accounts[{position}]"))?;
            ensure!(
                catalog.lanes_of(*dataspace).next().is_some(),
                "accounts[{position}]: no lane is bound to dataspace {dataspace}"
            );
            ensure!(seen.insert((dataspace, id)), "accounts[{position}]: {id} is listed twice");
            supply = supply.checked_add(*balance).with_context(|| {
                format!("accounts[{position}]: the balances add up to more than {}", u64::MAX)
            })?;
        }
        self.check_staking(supply).context("staking")
    }

    fn check_staking(&self, balances: u64) -> Result<()> {
        let staking = match (self.mode, &self.staking) {
            (Mode::Permissioned, None) => return Ok(()),
            (Mode::Npos, Some(staking)) => staking,
            (Mode::Permissioned, Some(_)) => {
                bail!("the mode `permissioned` has none; leave it out")
            }
            (Mode::Npos, None) => bail!("the mode `npos` needs this section, with rules and bonds"),
        };
        let mut owners = staking.bonds.iter().map(|bond| &bond.owner);
        owners.try_for_each(check_public_key).context("bonds")?;
        let validators: Vec<_> = self.validators.iter().map(|validator| validator.key).collect();
        staking.check(&validators, balances, &self.catalog()).map_err(|cause| anyhow!(cause))
    }

    fn check_names(&self) -> Result<()> {
        let Some(names) = &self.names else { return Ok(()) };
        ensure!(
            self.application == ApplicationKind::Ledger,
            "the application `{}` has none; leave them out",
            self.application
        );
        names.check().map_err(|cause| anyhow!(cause))?;
        names.voters.iter().try_for_each(check_public_key).context("voters")
    }

    fn check_lanes(&self) -> Result<()> {
        let Some(catalog) = &self.lanes else { return Ok(()) };
        ensure!(
            self.application == ApplicationKind::Ledger,
            "the application `{}` has one lane and no catalog; leave the lanes out",
            self.application
        );
        ensure!(
            catalog.revision == 0 && catalog.retired.is_empty(),
            "a chain starts at revision 0, with no retired lanes"
        );
        catalog.check(self.validators.len())?;
        check_listed_keys(catalog)
    }

    /// The addresses of those validators that have one.
    pub fn addresses(&self) -> BTreeMap<PublicKey, String> {
        self.validators.iter().filter_map(|it| Some((it.key, it.address.clone()?))).collect()
    }

    /// The first catalog.
    pub fn catalog(&self) -> Catalog {
        self.lanes.clone().unwrap_or_default().sorted()
    }

    /// Names the chain. It covers all but the addresses and signatures, in a canonical encoding.
    pub fn hash(&self) -> Digest {
        let Limits {
            max_transaction_bytes,
            max_block_bytes,
            max_block_transactions,
            max_lifetime_ms,
            max_clock_drift_ms,
            collectors,
            collectors_from_validators,
        } = self.limits;
        let sizes = (max_transaction_bytes, max_block_bytes, max_block_transactions);
        let founder = |validator: &GenesisValidator| (validator.keys(), validator.possession);
        let fields = (
            (&self.chain_id, self.time_ms, self.mode.name(), self.application.name()),
            self.validators.iter().map(founder).collect::<Vec<_>>(),
            self.balances(),
            self.catalog(),
            &self.staking,
            (sizes, max_lifetime_ms, max_clock_drift_ms, collectors, collectors_from_validators),
        );
        match self.names.as_ref().filter(|names| **names != NamesGenesis::default()) {
            Some(names) => HASH.hash(&(fields, names.digest())),
            None => HASH.hash(&fields),
        }
    }

    fn balances(&self) -> Vec<(DataspaceId, PublicKey, u64)> {
        let accounts = self.accounts.iter();
        let mut balances: Vec<_> =
            accounts.map(|account| (account.dataspace, account.id, account.balance)).collect();
        balances.sort_unstable();
        balances
    }

    /// The chain's name and hash.
    pub fn chain(&self) -> Chain {
        Chain { id: self.chain_id.clone(), genesis: self.hash() }
    }

    /// Epoch 0.
    pub fn epoch(&self) -> Result<EpochInfo> {
        let start = Anchor { height: 0, value: self.hash(), time_ms: self.time_ms };
        Ok(EpochInfo { number: Epoch(0), validators: self.validator_set()?, start })
    }

    /// The state root of height 0. It builds that state in a temporary folder under `scratch`.
    pub fn state_root(&self, scratch: &Path) -> Result<Digest, Fatal> {
        if self.application != ApplicationKind::Ledger {
            return Ok(Digest::ZERO);
        }
        let folder = tempfile::TempDir::with_prefix_in("scratch-", scratch)
            .map_err(|cause| Fatal::during("building the genesis state", cause))?;
        Ok(self.open_ledger(&folder.path().join("state"))?.reader().tip().state_root)
    }

    /// Opens this chain's ledger in `folder`, where its first state is made if there is none.
    pub fn open_ledger(&self, folder: &Path) -> Result<Ledger, Fatal> {
        let validators = self.validator_set().map_err(|cause| Fatal(format!("{cause:#}")))?;
        let (accounts, catalog) = (self.balances(), self.catalog());
        let (validators, staking) = (Some(validators.into()), self.staking.clone());
        let (names, limits) = (self.names.clone().unwrap_or_default(), self.limits);
        let genesis = LedgerGenesis { accounts, catalog, validators, staking, names, limits };
        Ledger::open_with(folder, &self.chain(), &genesis)
    }

    /// The validators' keys, in order.
    pub fn validator_set(&self) -> Result<ValidatorSet> {
        ValidatorSet::new(self.validators.iter().map(GenesisValidator::keys)).context("validators")
    }
}

/// Checks that every account that `catalog` names is a key at all, which catches many typos.
pub fn check_listed_keys(catalog: &Catalog) -> Result<()> {
    for lane in &catalog.lanes {
        let checked = lane.accounts.iter().try_for_each(check_public_key);
        checked.with_context(|| format!("lane {}", lane.id))?;
    }
    let mut rules = catalog.policy.accounts.iter();
    rules.try_for_each(|rule| check_public_key(&rule.account)).context("policy.accounts")
}
