//! The `staking` section of genesis.

use std::collections::HashSet;
use std::time::Duration;

use bincode::Encode;
use quorate_actors::{MAX_VALIDATORS, Settings};
use quorate_core::{Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_FEE, check_public};
use crate::{Catalog, amount};

/// Commissions and slashes are in parts of this.
pub const BASIS_POINTS: u16 = 10_000;

const HOUR_MS: u64 = 3_600_000;
const DAY_MS: u64 = 24 * HOUR_MS;
const YEAR_MS: u64 = 365 * DAY_MS;

/// What a chain under stake agrees on for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StakingRules {
    /// Elections take effect at the multiples of this height.
    pub epoch_blocks: u64,
    /// The most validators that an election gives.
    pub seats: u16,
    /// No election shrinks the set below this.
    pub min_validators: u16,
    /// The most candidates. One more displaces the weakest that has no seat.
    pub max_candidates: u32,
    /// The most nominators. One more displaces the weakest.
    pub max_nominators: u32,
    /// The most backings that are kept for the evidence horizon. Elections are spaced to fit.
    pub max_backings: u32,
    /// The least that a candidate bonds.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub min_self_bond: u64,
    /// The least that a nominator bonds.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub min_nominator_bond: u64,
    /// The least price of a TEU.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub min_fee: u64,
    /// How long stake stays locked after it has stopped backing validators.
    pub unbonding_ms: u64,
    /// How long after an epoch's end its offences can be punished.
    pub evidence_horizon_ms: u64,
    /// How long an offender can't stand again.
    pub jail_ms: u64,
    /// The part of an offender's backing that is burnt, in basis points.
    pub slash_bps: u16,
    /// The floor under each node's `view_timeout_ms`.
    pub view_timeout_ms: u64,
    /// The floor under each node's `max_view_timeout_ms`.
    pub max_view_timeout_ms: u64,
    /// The `heartbeat_ms` of nodes that set none, so that an idle chain reaches its elections.
    pub heartbeat_ms: u64,
}

impl Default for StakingRules {
    fn default() -> Self {
        Self {
            epoch_blocks: 86_400,
            seats: 100,
            min_validators: 4,
            max_candidates: 1_000,
            max_nominators: 20_000,
            max_backings: 1 << 25,
            min_self_bond: 1_000_000,
            min_nominator_bond: 1_000,
            min_fee: 1,
            unbonding_ms: 21 * DAY_MS,
            evidence_horizon_ms: 14 * DAY_MS,
            jail_ms: DAY_MS,
            slash_bps: 500,
            view_timeout_ms: 1_000,
            max_view_timeout_ms: 30_000,
            heartbeat_ms: 1_000,
        }
    }
}

impl StakingRules {
    /// Names the first rule that is out of range.
    pub fn check(&self) -> Result<(), String> {
        let seats = u64::from(self.seats);
        let ranges = [
            ("epoch_blocks", self.epoch_blocks, 4..=u32::MAX.into()),
            ("seats", seats, 1..=MAX_VALIDATORS as u64),
            ("min_validators", self.min_validators.into(), 1..=seats),
            ("max_candidates", self.max_candidates.into(), seats + 1..=20_000),
            ("max_nominators", self.max_nominators.into(), 1..=250_000),
            ("max_backings", self.max_backings.into(), self.least_backings()..=u32::MAX.into()),
            ("min_self_bond", self.min_self_bond, 1..=u64::MAX),
            ("min_nominator_bond", self.min_nominator_bond, 1..=u64::MAX),
            ("min_fee", self.min_fee, 0..=MAX_FEE),
            ("evidence_horizon_ms", self.evidence_horizon_ms, 1_000..=YEAR_MS),
            ("unbonding_ms", self.unbonding_ms, 1_000..=2 * YEAR_MS),
            ("jail_ms", self.jail_ms, 0..=YEAR_MS),
            ("slash_bps", self.slash_bps.into(), 0..=BASIS_POINTS.into()),
            ("view_timeout_ms", self.view_timeout_ms, 10..=HOUR_MS),
            ("max_view_timeout_ms", self.max_view_timeout_ms, self.view_timeout_ms..=HOUR_MS),
            ("heartbeat_ms", self.heartbeat_ms, 0..=DAY_MS),
        ];
        if let Some((name, value, range)) = ranges.iter().find(|(_, at, all)| !all.contains(at)) {
            let (least, most) = (range.start(), range.end());
            return Err(format!("{name} is {value}; it must be from {least} to {most}"));
        }
        let Self { unbonding_ms, evidence_horizon_ms, .. } = self;
        if unbonding_ms <= evidence_horizon_ms {
            return Err(format!(
                "unbonding_ms is {unbonding_ms}; it must be longer than evidence_horizon_ms, which \
                 is {evidence_horizon_ms}, or an offender could leave before it is slashed"
            ));
        }
        Ok(())
    }

    /// The first height after `height` at which an election takes effect.
    pub fn next_election(&self, height: Height) -> Height {
        (height / self.epoch_blocks + 1) * self.epoch_blocks
    }

    /// The height whose stake decides the election at `election`.
    pub fn snapshot_for(&self, election: Height) -> Height {
        election - self.epoch_blocks / 4
    }

    /// A node's `settings`, under the chain's timeouts.
    pub fn apply_to(&self, settings: Settings) -> Settings {
        let heartbeat = (self.heartbeat_ms > 0).then(|| Duration::from_millis(self.heartbeat_ms));
        let at_least = |own: Duration, floor_ms| own.max(Duration::from_millis(floor_ms));
        Settings {
            view_timeout: at_least(settings.view_timeout, self.view_timeout_ms),
            max_view_timeout: at_least(settings.max_view_timeout, self.max_view_timeout_ms),
            heartbeat: settings.heartbeat.or(heartbeat),
            ..settings
        }
    }
}

/// The self-bond of one of the first validators. It adds to the supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisBond {
    /// The validator's node key.
    pub validator: PublicKey,
    /// The account that owns the bond and receives the rewards.
    pub owner: PublicKey,
    /// How much is bonded.
    #[serde(with = "amount")]
    pub amount: u64,
    /// The validator's part of the fees before its backers share them, in basis points.
    pub commission_bps: u16,
}

/// What staking starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StakingGenesis {
    /// The chain's parameters.
    pub rules: StakingRules,
    /// One for each validator.
    pub bonds: Vec<GenesisBond>,
}

impl StakingGenesis {
    /// Checks it for a chain with the node keys `validators`, whose accounts hold `balances` in all.
    pub fn check(
        &self,
        validators: &[PublicKey],
        balances: u64,
        catalog: &Catalog,
    ) -> Result<(), String> {
        check_public(catalog).map_err(|cause| cause.to_string())?;
        self.rules.check().map_err(|cause| format!("rules.{cause}"))?;
        let (count, seats, least) = (validators.len(), self.rules.seats, self.rules.min_self_bond);
        if count > seats.into() {
            return Err(format!("rules.seats is {seats}, too few for the {count} validators"));
        }
        let (mut bonded, mut owners, mut supply) = (HashSet::new(), HashSet::new(), balances);
        for (position, bond) in self.bonds.iter().enumerate() {
            let GenesisBond { validator, owner, amount, commission_bps } = *bond;
            let fault = if !validators.contains(&validator) {
                format!("{validator} is not a validator")
            } else if !bonded.insert(validator) {
                format!("validator {validator} has a bond already")
            } else if !owners.insert(owner) {
                format!("{owner} owns another validator; give each an account of its own")
            } else if amount < least {
                format!("the amount is {amount}, and rules.min_self_bond is {least}")
            } else if commission_bps > BASIS_POINTS {
                format!("commission_bps is {commission_bps}; it must be at most {BASIS_POINTS}")
            } else if let Some(sum) = supply.checked_add(amount) {
                supply = sum;
                continue;
            } else {
                format!("the balances and bonds add up to more than {}", u64::MAX)
            };
            return Err(format!("bonds[{position}]: {fault}"));
        }
        match validators.iter().find(|validator| !bonded.contains(validator)) {
            Some(validator) => Err(format!("bonds: validator {validator} has none; add one")),
            None => Ok(()),
        }
    }
}
