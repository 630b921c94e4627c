//! A catalog, arranged to give a transaction its lane and cost without allocating.

use std::sync::Arc;

use quorate_actors::{DataspaceId, Lane, LaneId, Rejection, Route, Routing, ValidatorSet};
use quorate_core::PublicKey;

use super::{Catalog, InstructionKind, InstructionRule, LaneEntry, Visibility};
use crate::Target;
use crate::outline::{Outline, Step};

/// What a transfer within a dataspace costs, in TEU.
pub const TRANSFER_TEU: u64 = INSTRUCTION_TEU as u64;

/// The costs, in TEU. No instruction costs more than 5 for each of its bytes.
const INSTRUCTION_TEU: usize = 10;
const SETTLEMENT_TEU: usize = 20;
const PROPOSAL_TEU: usize = 100;
const BYTES_PER_TEU: usize = 32;

/// A lane's position in the catalog.
type Position = usize;

/// The policy's rules for one dataspace.
struct Rules {
    dataspace: DataspaceId,
    whole: Option<Position>,
    settlement: Option<Position>,
    /// By ascending account.
    accounts: Vec<(PublicKey, Position)>,
    instructions: Vec<(InstructionRule, Position)>,
    /// There is none only if the dataspace has no lane.
    default: Option<Position>,
}

/// What the rules ask about a transaction's instructions.
struct Traits {
    settles: bool,
    /// The earliest instruction rule that matches, or the number of such rules.
    first_match: usize,
}

impl Rules {
    fn new(catalog: &Catalog, dataspace: DataspaceId) -> Self {
        let here = |lane: &LaneEntry| lane.dataspace == dataspace;
        let own = |id: LaneId| catalog.lanes.iter().position(|lane| lane.id == id && here(lane));
        let policy = &catalog.policy;
        let accounts = policy.accounts.iter();
        let instructions = policy.instructions.iter();
        Self {
            dataspace,
            whole: policy.dataspaces.iter().find_map(|rule| own(rule.lane)),
            settlement: policy.settlement.iter().copied().find_map(own),
            accounts: accounts.filter_map(|rule| Some((rule.account, own(rule.lane)?))).collect(),
            instructions: instructions
                .filter_map(|rule| own(rule.lane).map(|lane| (rule.clone(), lane)))
                .collect(),
            default: (policy.defaults.iter().copied().find_map(own))
                .or_else(|| catalog.lanes.iter().position(here)),
        }
    }

    /// The first of the rules below `limit` that matches an instruction, or else `limit`.
    fn first_match(&self, limit: usize, kind: InstructionKind, key: &[u8]) -> usize {
        let mut rules = self.instructions[..limit].iter();
        rules.position(|(rule, _)| rule.matches(kind, key)).unwrap_or(limit)
    }

    /// The lane that a rule prescribes, with the name of the rule's list.
    fn decide(
        &self,
        signer: Option<&PublicKey>,
        traits: &Traits,
    ) -> Option<(Position, &'static str)> {
        let by_account = || {
            let signer = signer?;
            let found = self.accounts.binary_search_by(|(account, _)| account.cmp(signer));
            Some((self.accounts[found.ok()?].1, "accounts"))
        };
        (self.whole.map(|lane| (lane, "dataspaces")))
            .or_else(|| Some((self.settlement.filter(|_| traits.settles)?, "settlement")))
            .or_else(by_account)
            .or_else(|| Some((self.instructions.get(traits.first_match)?.1, "instructions")))
    }
}

pub(crate) struct Router {
    pub catalog: Arc<Catalog>,
    /// Without them, nobody can change the catalog.
    pub validators: Option<Arc<ValidatorSet>>,
    lanes: Vec<Lane>,
    /// By ascending dataspace.
    rules: Vec<Rules>,
}

impl Router {
    /// Takes a catalog that has passed [`Catalog::check`].
    pub fn new(catalog: Catalog, validators: Option<Arc<ValidatorSet>>) -> Self {
        let catalog = catalog.sorted();
        let lane = |&LaneEntry { id, dataspace, capacity, .. }: &_| {
            let stated = catalog.dataspace(dataspace).and_then(|space| space.fault_tolerance);
            Lane { id, dataspace, fault_tolerance: stated.map_or(u16::MAX, u16::from), capacity }
        };
        let lanes = catalog.lanes.iter().map(lane).collect();
        let rules = catalog.dataspaces.iter().map(|space| Rules::new(&catalog, space.id)).collect();
        Self { catalog: Arc::new(catalog), validators, lanes, rules }
    }

    /// Whether some lane would take a transfer by `account` out of `dataspace`. `None` stands for
    /// an account that the catalog does not name.
    pub fn lets_out(&self, dataspace: DataspaceId, account: Option<&PublicKey>) -> bool {
        let Ok(rules) = self.rules_of(dataspace) else { return false };
        let first_match =
            rules.first_match(rules.instructions.len(), InstructionKind::Transfer, &[]);
        match rules.decide(account, &Traits { settles: true, first_match }) {
            Some((lane, _)) => takes(&self.catalog.lanes[lane], account),
            None => self.catalog.lanes_of(dataspace).any(|lane| takes(lane, account)),
        }
    }

    fn rules_of(&self, dataspace: DataspaceId) -> Result<&Rules, Rejection> {
        match self.rules.binary_search_by_key(&dataspace, |rules| rules.dataspace) {
            Ok(position) => Ok(&self.rules[position]),
            Err(_) => Err(Rejection::Unroutable(format!("there is no dataspace {dataspace}"))),
        }
    }

    /// The lane that the target names, or else its dataspace's default.
    fn asked_for(&self, target: Target, rules: &Rules) -> Result<Position, Rejection> {
        let dataspace = target.dataspace;
        let Some(id) = target.lane else {
            let no_lane = || Rejection::Unroutable(format!("dataspace {dataspace} has no lane"));
            return rules.default.ok_or_else(no_lane);
        };
        Err(Rejection::Unroutable(match self.lanes.binary_search_by_key(&id, |lane| lane.id) {
            Ok(position) if self.lanes[position].dataspace == dataspace => return Ok(position),
            Ok(position) => format!(
                "{} is bound to dataspace {}, and the transaction is in dataspace {dataspace}",
                self.label(position),
                self.lanes[position].dataspace
            ),
            Err(_) if self.catalog.retired_lane(id).is_some() => format!("lane {id} is retired"),
            Err(_) => format!("there is no lane {id}"),
        }))
    }

    fn label(&self, position: Position) -> String {
        let LaneEntry { id, alias, .. } = &self.catalog.lanes[position];
        format!("lane {id} ({alias})")
    }

    fn check_recipient(&self, dataspace: DataspaceId, to: &PublicKey) -> Result<(), Rejection> {
        self.rules_of(dataspace)?;
        self.lets_out(dataspace, Some(to)).then_some(()).ok_or_else(|| {
            Rejection::Unroutable(format!(
                "no lane of dataspace {dataspace} would let the recipient {to} move the funds out"
            ))
        })
    }

    fn check_operator(&self, signer: &PublicKey) -> Result<(), Rejection> {
        let found = self.validators.as_ref().and_then(|validators| validators.index_of(signer));
        found.map(drop).ok_or_else(|| {
            Rejection::Unroutable(format!(
                "only a validator submits a proposal or asks for readmission, not {signer}"
            ))
        })
    }

    fn place(&self, outline: &mut Outline) -> Result<(Position, usize), Rejection> {
        let rules = self.rules_of(outline.target.dataspace)?;
        let asked_for = self.asked_for(outline.target, rules)?;
        let mut traits = Traits { settles: false, first_match: rules.instructions.len() };
        let mut teu = 0;
        let sized = |bytes: usize| INSTRUCTION_TEU + bytes.div_ceil(BYTES_PER_TEU);
        for _ in 0..outline.instructions {
            let (kind, key, cost): (_, &[u8], _) = match outline.step()? {
                Step::Settle { dataspace, to } if dataspace != outline.target.dataspace => {
                    self.check_recipient(dataspace, &PublicKey(*to))?;
                    traits.settles = true;
                    (InstructionKind::Transfer, &[], SETTLEMENT_TEU)
                }
                Step::Transfer | Step::Settle { .. } => {
                    (InstructionKind::Transfer, &[], INSTRUCTION_TEU)
                }
                Step::Put { key, value } => {
                    (InstructionKind::Put, key, sized(key.len() + value.len()))
                }
                Step::Delete { key } => (InstructionKind::Delete, key, sized(key.len())),
                Step::Stake { teu } => (InstructionKind::Stake, &[], teu),
                Step::Name { bytes } => (InstructionKind::Name, &[], sized(bytes)),
                // No catalog may shut out evidence. Admission judges its signer.
                Step::Report { bytes } => {
                    return Ok((asked_for, PROPOSAL_TEU + bytes.div_ceil(BYTES_PER_TEU)));
                }
                // No rule or list applies, so that no catalog can shut out the next change.
                Step::Govern { bytes } => {
                    self.check_operator(&outline.signer)?;
                    return Ok((asked_for, PROPOSAL_TEU + bytes.div_ceil(BYTES_PER_TEU)));
                }
            };
            traits.first_match = rules.first_match(traits.first_match, kind, key);
            teu += cost;
        }
        let lane = match rules.decide(Some(&outline.signer), &traits) {
            Some((lane, list)) if outline.target.lane.is_some() && lane != asked_for => {
                return Err(Rejection::Unroutable(format!(
                    "the transaction names {}, and policy.{list} sends it to {}",
                    self.label(asked_for),
                    self.label(lane)
                )));
            }
            Some((lane, _)) => lane,
            None => asked_for,
        };
        if !takes(&self.catalog.lanes[lane], Some(&outline.signer)) {
            let (lane, signer) = (self.label(lane), outline.signer);
            let cause = format!("{lane} is restricted, and does not list the signer {signer}");
            return Err(Rejection::Unroutable(cause));
        }
        Ok((lane, teu))
    }
}

fn takes(lane: &LaneEntry, account: Option<&PublicKey>) -> bool {
    lane.visibility == Visibility::Public
        || account.is_some_and(|account| lane.accounts.binary_search(account).is_ok())
}

impl Routing for Router {
    fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    fn route(&self, transaction: &[u8]) -> Result<Route, Rejection> {
        let mut outline = Outline::of(transaction)?;
        // No bid may shut out what governs the chain.
        let fee = if outline.pays() { outline.target.fee } else { Route::FREE };
        let (lane, teu) = self.place(&mut outline)?;
        // These bytes are of a curve point, so finding a usable key that shares them with a given
        // account takes about 2^64 tries.
        let signer = outline.signer.0.first_chunk().copied().map(u64::from_le_bytes);
        let teu = teu.try_into().unwrap_or(u32::MAX);
        Ok(Route { lane: self.lanes[lane].id, teu, fee, signer })
    }
}
