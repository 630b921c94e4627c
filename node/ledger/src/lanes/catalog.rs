//! What all nodes agree on about lanes and dataspaces.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use quorate_actors::{DataspaceId, LaneId};
use quorate_core::PublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Policy;

/// The dataspace `universal`, which every chain has.
pub const UNIVERSAL: DataspaceId = quorate_core::light::ledger::UNIVERSAL;
pub(super) const UNIVERSAL_ALIAS: &str = "universal";

/// The greatest capacity. The largest block costs less, so it never defers anything.
pub const DEFAULT_CAPACITY: u64 = 100_000_000;

/// Who may send to a lane, and see it through a node's API.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// Anyone.
    #[default]
    Public,
    /// Only its listed accounts send, and only holders of a token see.
    Restricted,
}

/// What nodes keep of a lane's transactions.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum StorageProfile {
    /// All of them.
    #[default]
    Full,
    /// Only what commits to them, once a snapshot covers them.
    CommitmentOnly,
}

/// How a lane's part of a block is committed to.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum ProofScheme {
    /// BLAKE3 Merkle roots.
    #[default]
    MerkleBlake3,
}

impl TryFrom<String> for ProofScheme {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.as_str() {
            "merkle_blake3" => Ok(Self::MerkleBlake3),
            _ => Err(format!("the proof scheme {name:?} is not implemented; use merkle_blake3")),
        }
    }
}

/// A lane that takes transactions.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaneEntry {
    /// Its number, which no other lane ever has.
    pub id: LaneId,
    /// Its name, which is safe in a file name.
    pub alias: String,
    /// The dataspace whose transactions it takes.
    #[serde(default)]
    pub dataspace: DataspaceId,
    /// Who may use and see it.
    #[serde(default)]
    pub visibility: Visibility,
    /// The signers that it takes, if it is restricted.
    #[serde(default)]
    pub accounts: Vec<PublicKey>,
    /// What nodes keep of it.
    #[serde(default)]
    pub storage: StorageProfile,
    /// How it is committed to.
    #[serde(default)]
    pub proof_scheme: ProofScheme,
    /// The most TEU that it gets in a block.
    #[serde(default = "default_capacity")]
    pub capacity: u64,
    /// Notes for people and tools.
    #[serde(default)]
    pub metadata: BTreeMap<String, String>,
}

fn default_capacity() -> u64 {
    DEFAULT_CAPACITY
}

impl LaneEntry {
    /// A public lane with every other field at its default.
    pub fn new(id: LaneId, alias: &str, dataspace: DataspaceId) -> Self {
        Self {
            id,
            alias: alias.to_owned(),
            dataspace,
            visibility: Visibility::default(),
            accounts: Vec::new(),
            storage: StorageProfile::default(),
            proof_scheme: ProofScheme::default(),
            capacity: DEFAULT_CAPACITY,
            metadata: BTreeMap::new(),
        }
    }
}

/// What is remembered of a retired lane, since old blocks still hold its transactions.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetiredLane {
    /// Its number.
    pub id: LaneId,
    /// Its last name, which another lane may now have.
    pub alias: String,
    /// Its dataspace.
    pub dataspace: DataspaceId,
    /// Who may see it.
    pub visibility: Visibility,
    /// What nodes keep of it.
    pub storage: StorageProfile,
}

/// A space of keys and balances. It is never renamed or removed.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dataspace {
    /// Its number.
    pub id: DataspaceId,
    /// Its name.
    pub alias: String,
    /// How many of its relay committee may be faulty; if absent, as many as of the validators.
    #[serde(default)]
    pub fault_tolerance: Option<u8>,
}

/// Text that is neither the alias nor the id of anything in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} {name:?}; the chain has {known}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    known: String,
}

/// The lanes, the dataspaces and the routing policy.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    /// How many proposals have changed it since genesis.
    pub revision: u64,
    /// The dataspaces; in the state, by ascending id.
    pub dataspaces: Vec<Dataspace>,
    /// The lanes that take transactions; in the state, by ascending id.
    pub lanes: Vec<LaneEntry>,
    /// The lanes that no longer do.
    pub retired: Vec<RetiredLane>,
    /// Which lane takes which transaction.
    pub policy: Policy,
}

/// Lane 0, `core`, in dataspace 0, `universal`.
impl Default for Catalog {
    fn default() -> Self {
        let alias = UNIVERSAL_ALIAS.to_owned();
        Self {
            revision: 0,
            dataspaces: vec![Dataspace { id: UNIVERSAL, alias, fault_tolerance: None }],
            lanes: vec![LaneEntry::new(0, "core", UNIVERSAL)],
            retired: Vec::new(),
            policy: Policy::default(),
        }
    }
}

impl Catalog {
    /// The lane with this id, unless it is retired or never was.
    pub fn lane(&self, id: LaneId) -> Option<&LaneEntry> {
        self.lanes.iter().find(|lane| lane.id == id)
    }

    /// The retired lane with this id.
    pub fn retired_lane(&self, id: LaneId) -> Option<&RetiredLane> {
        self.retired.iter().find(|lane| lane.id == id)
    }

    /// The dataspace with this id.
    pub fn dataspace(&self, id: DataspaceId) -> Option<&Dataspace> {
        self.dataspaces.iter().find(|dataspace| dataspace.id == id)
    }

    /// The lanes of `dataspace`.
    pub fn lanes_of(&self, dataspace: DataspaceId) -> impl Iterator<Item = &LaneEntry> {
        self.lanes.iter().filter(move |lane| lane.dataspace == dataspace)
    }

    /// The lane that has `name` as its id or, in any letter case, as its alias.
    pub fn lane_named(&self, name: &str) -> Result<&LaneEntry, UnknownName> {
        named("lane", name, &self.lanes, |lane| (lane.id, &lane.alias))
    }

    /// The dataspace that has `name` as its id or, in any letter case, as its alias.
    pub fn dataspace_named(&self, name: &str) -> Result<&Dataspace, UnknownName> {
        named("dataspace", name, &self.dataspaces, |dataspace| (dataspace.id, &dataspace.alias))
    }

    /// Whether a restricted lane, retired or not, may have written to `dataspace`.
    pub fn dataspace_is_restricted(&self, dataspace: DataspaceId) -> bool {
        let live = self.lanes.iter().map(|lane| (lane.visibility, lane.dataspace));
        let retired = self.retired.iter().map(|lane| (lane.visibility, lane.dataspace));
        live.chain(retired).any(|lane| lane == (Visibility::Restricted, dataspace))
    }

    /// Sorts every list whose order has no meaning, so that equal catalogs have equal bytes.
    pub fn sorted(mut self) -> Self {
        self.dataspaces.sort_by_key(|dataspace| dataspace.id);
        self.lanes.sort_by_key(|lane| lane.id);
        self.lanes.iter_mut().for_each(|lane| lane.accounts.sort());
        self.retired.sort_by_key(|lane| lane.id);
        self.policy.dataspaces.sort_by_key(|rule| rule.dataspace);
        self.policy.settlement.sort();
        self.policy.accounts.sort_by_key(|rule| (rule.account, rule.lane));
        self.policy.defaults.sort();
        self
    }
}

fn named<'a, T>(
    kind: &'static str,
    name: &str,
    entries: &'a [T],
    label: fn(&T) -> (u16, &String),
) -> Result<&'a T, UnknownName> {
    let matches = |entry: &&T| {
        let (id, alias) = label(entry);
        name.parse() == Ok(id) || name.eq_ignore_ascii_case(alias)
    };
    entries.iter().find(matches).ok_or_else(|| {
        let known = entries.iter().map(label).map(|(id, alias)| format!("{alias} ({id})"));
        UnknownName { kind, name: name.to_owned(), known: known.collect::<Vec<_>>().join(", ") }
    })
}
