//! What a catalog must keep to. The bounds let the largest one fit in one value of the state.

use std::collections::HashSet;
use std::hash::Hash;

use quorate_actors::{DataspaceId, LaneId};

use super::catalog::UNIVERSAL_ALIAS;
use super::{Catalog, DEFAULT_CAPACITY, InstructionKind, LaneEntry, UNIVERSAL, Visibility};
use crate::MAX_KEY_BYTES;

/// The most lanes at one time.
pub const MAX_LANES: usize = 64;
/// The highest lane id. Ids are never reused, so it also bounds the retired lanes.
pub const MAX_LANE_ID: LaneId = 999;
/// The most dataspaces.
pub const MAX_DATASPACES: usize = 64;
/// The longest alias or metadata key.
pub const MAX_ALIAS_BYTES: usize = 32;
/// The most accounts that a restricted lane lists.
pub const MAX_LISTED_ACCOUNTS: usize = 256;
/// The most metadata entries of a lane.
pub const MAX_METADATA_ENTRIES: usize = 8;
/// The longest metadata value.
pub const MAX_METADATA_BYTES: usize = 256;
/// The most account rules.
pub const MAX_ACCOUNT_RULES: usize = 1024;
/// The most instruction rules.
pub const MAX_INSTRUCTION_RULES: usize = 64;

/// Why a catalog is refused, or a change to it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CatalogError(pub(crate) String);

impl CatalogError {
    fn within(self, place: String) -> Self {
        Self(format!("{place}: {self}"))
    }
}

macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {
        if !$condition {
            return Err(CatalogError(format!($($cause)+)));
        }
    };
}
pub(super) use require;

impl Catalog {
    /// Names the first fault, on a chain with this many `validators`.
    pub fn check(&self, validators: usize) -> Result<(), CatalogError> {
        self.check_dataspaces(validators)?;
        self.check_lanes()?;
        self.check_policy()
    }

    fn check_dataspaces(&self, validators: usize) -> Result<(), CatalogError> {
        check_count("dataspaces", self.dataspaces.len(), MAX_DATASPACES)?;
        require!(
            self.dataspace(UNIVERSAL).is_some_and(|first| first.alias == UNIVERSAL_ALIAS),
            "the dataspaces must include one with id {UNIVERSAL} and alias \"{UNIVERSAL_ALIAS}\""
        );
        for dataspace in &self.dataspaces {
            let (id, needed) =
                (dataspace.id, 3 * dataspace.fault_tolerance.map_or(0, usize::from) + 1);
            check_alias(&dataspace.alias).map_err(|why| why.within(format!("dataspace {id}")))?;
            require!(
                dataspace.fault_tolerance.is_none() || needed <= validators,
                "dataspace {id}: its fault_tolerance needs {needed} validators (3f + 1), and the \
                 chain has {validators}; lower its fault_tolerance too"
            );
        }
        check_distinct("dataspace id", self.dataspaces.iter().map(|dataspace| dataspace.id))?;
        check_distinct("dataspace alias", self.dataspaces.iter().map(|dataspace| &dataspace.alias))
    }

    fn check_lanes(&self) -> Result<(), CatalogError> {
        check_count("lanes", self.lanes.len(), MAX_LANES)?;
        for lane in &self.lanes {
            self.check_lane(lane).map_err(|why| why.within(format!("lane {}", lane.id)))?;
        }
        check_distinct("lane id", self.lanes.iter().map(|lane| lane.id))?;
        check_distinct("lane alias", self.lanes.iter().map(|lane| &lane.alias))?;
        require!(
            self.lanes_of(UNIVERSAL).next().is_some(),
            "the dataspace {UNIVERSAL_ALIAS} must have a lane, to carry changes to the catalog"
        );
        Ok(())
    }

    fn check_lane(&self, lane: &LaneEntry) -> Result<(), CatalogError> {
        let LaneEntry { id, dataspace, capacity, .. } = *lane;
        require!(id <= MAX_LANE_ID, "an id is at most {MAX_LANE_ID}");
        require!(self.retired_lane(id).is_none(), "the id is retired, and is never used again");
        check_alias(&lane.alias)?;
        require!(self.dataspace(dataspace).is_some(), "there is no dataspace {dataspace}");
        require!(
            (1..=DEFAULT_CAPACITY).contains(&capacity),
            "its capacity is {capacity}; it must be from 1 to {DEFAULT_CAPACITY} TEU"
        );
        match lane.visibility {
            Visibility::Public => require!(
                lane.accounts.is_empty(),
                "it lists accounts but is public; make its visibility restricted, or list none"
            ),
            Visibility::Restricted => {
                require!(!lane.accounts.is_empty(), "it is restricted, so it must list accounts");
            }
        }
        check_count("accounts", lane.accounts.len(), MAX_LISTED_ACCOUNTS)?;
        check_distinct("account", &lane.accounts)?;
        check_count("metadata entries", lane.metadata.len(), MAX_METADATA_ENTRIES)?;
        for (key, value) in &lane.metadata {
            check_name("a metadata key", key)?;
            require!(
                value.len() <= MAX_METADATA_BYTES && !value.contains(char::is_control),
                "metadata {key}: a value has at most {MAX_METADATA_BYTES} bytes, and no control \
                 characters"
            );
        }
        Ok(())
    }

    fn check_policy(&self) -> Result<(), CatalogError> {
        let policy = &self.policy;
        self.check_rules("dataspaces", policy.dataspaces.iter().map(|rule| ((), rule.lane)))?;
        for rule in &policy.dataspaces {
            require!(
                self.dataspace_of("dataspaces", rule.lane)? == rule.dataspace,
                "policy.dataspaces: lane {} is not bound to dataspace {}",
                rule.lane,
                rule.dataspace
            );
        }
        self.check_rules("settlement", policy.settlement.iter().map(|lane| ((), *lane)))?;
        self.check_rules("defaults", policy.defaults.iter().map(|lane| ((), *lane)))?;
        check_count("account rules", policy.accounts.len(), MAX_ACCOUNT_RULES)?;
        self.check_rules("accounts", policy.accounts.iter().map(|rule| (rule.account, rule.lane)))?;
        check_count("instruction rules", policy.instructions.len(), MAX_INSTRUCTION_RULES)?;
        for (position, rule) in policy.instructions.iter().enumerate() {
            self.dataspace_of("instructions", rule.lane)?;
            let place = format!("policy.instructions[{position}]");
            let Some(prefix) = &rule.key_prefix else {
                require!(rule.kind.is_some(), "{place}: give a kind, a key_prefix or both");
                continue;
            };
            require!(
                (1..=MAX_KEY_BYTES).contains(&prefix.len()),
                "{place}: a key_prefix has 1 to {MAX_KEY_BYTES} bytes"
            );
            require!(
                !matches!(
                    rule.kind,
                    Some(
                        InstructionKind::Transfer | InstructionKind::Stake | InstructionKind::Name
                    )
                ),
                "{place}: a transfer has no key, nor has a step with stake or names, so the rule \
                 would never match"
            );
        }
        Ok(())
    }

    /// Each rule must name a lane, and no two may have the same subject in one dataspace.
    fn check_rules<T: Eq + Hash>(
        &self,
        list: &str,
        rules: impl Iterator<Item = (T, LaneId)>,
    ) -> Result<(), CatalogError> {
        let mut seen = HashSet::new();
        for (subject, lane) in rules {
            let dataspace = self.dataspace_of(list, lane)?;
            require!(
                seen.insert((subject, dataspace)),
                "policy.{list}: the rule for lane {lane} and another one claim the same \
                 transactions of dataspace {dataspace}; keep one"
            );
        }
        Ok(())
    }

    fn dataspace_of(&self, list: &str, lane: LaneId) -> Result<DataspaceId, CatalogError> {
        self.lane(lane).map(|lane| lane.dataspace).ok_or_else(|| {
            CatalogError(match self.retired_lane(lane) {
                Some(_) => format!("policy.{list} names lane {lane}; set a policy without it"),
                None => format!("policy.{list}: there is no lane {lane}"),
            })
        })
    }
}

fn check_count(what: &str, count: usize, limit: usize) -> Result<(), CatalogError> {
    require!(count <= limit, "there are {count} {what}, and the limit is {limit}");
    Ok(())
}

fn check_distinct<T: Copy + Eq + Hash + std::fmt::Display>(
    what: &str,
    items: impl IntoIterator<Item = T>,
) -> Result<(), CatalogError> {
    let mut seen = HashSet::new();
    for item in items {
        require!(seen.insert(item), "the {what} {item} is used twice");
    }
    Ok(())
}

fn check_alias(alias: &str) -> Result<(), CatalogError> {
    check_name("an alias", alias)
}

/// Lower case only, since some file systems ignore case; a letter first, so that it is no id.
fn check_name(what: &str, name: &str) -> Result<(), CatalogError> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    require!(
        name.len() <= MAX_ALIAS_BYTES
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(allowed),
        "{what} is 1 to {MAX_ALIAS_BYTES} lower-case letters, digits, '-' and '_', beginning with \
         a letter, and {:?} is not",
        name.chars().take(2 * MAX_ALIAS_BYTES).collect::<String>()
    );
    Ok(())
}
