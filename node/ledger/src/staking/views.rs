//! Staking as clients see it.

use quorate_core::{BlsKey, Height, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StakingRules;
use crate::amount;

/// The rules and the totals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StakingOverview {
    /// The last committed block.
    pub height: Height,
    /// The block with which the next election takes effect.
    pub next_election: Height,
    /// The block whose stake decides that election.
    pub next_snapshot: Height,
    /// How many candidates there are, jailed ones included.
    pub candidates: u32,
    /// How many nominators there are.
    pub nominators: u32,
    /// All bonds.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub bonded: u64,
    /// All that is unbonding, or waits to be withdrawn.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub unbonding: u64,
    /// Fees that have yet to be paid out.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub rewards_due: u64,
    /// All that has been slashed, or has paid a fee from stake.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub burnt: u64,
    /// The rules, from genesis.
    pub rules: StakingRules,
}

/// Whether a registered account can be elected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CandidateStatus {
    /// It can.
    Standing,
    /// It has chilled, or was displaced.
    Chilled,
    /// It was punished, and has not stood again.
    Jailed,
}

/// An account that has registered a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CandidateView {
    /// The account, by which it is nominated.
    pub owner: PublicKey,
    /// Its node's key.
    pub node: PublicKey,
    /// The key of its votes.
    pub bls_key: Option<BlsKey>,
    /// Its `host:port`, if a transaction has given one.
    pub address: Option<String>,
    /// Whether it can be elected.
    pub status: CandidateStatus,
    /// The block time from which it may stand again, while it is jailed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jailed_until_ms: Option<u64>,
    /// Whether it is a validator now.
    pub validator: bool,
    /// Its part of the fees before its backers share them, in basis points.
    pub commission_bps: u16,
    /// Its own bond.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub self_bond: u64,
    /// Its own bond and all bonds that nominate it, in the latest forecast.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub approval: u64,
}

/// Some of the candidates, in no particular order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CandidatePage {
    /// The last committed block.
    pub height: Height,
    /// How many there are in all.
    pub total: u32,
    /// Where the next page starts, unless this is the last.
    pub next: Option<u32>,
    /// The candidates.
    pub candidates: Vec<CandidateView>,
}

/// A part of a bond that is on its way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnbondingView {
    /// How much.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub amount: u64,
    /// The block time from which it can be withdrawn; 0 if that was long ago. There is none while
    /// it may still back a validator.
    pub free_at_ms: Option<u64>,
}

/// One account's stake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AccountStake {
    /// The account.
    pub id: PublicKey,
    /// The last committed block.
    pub height: Height,
    /// Its bond.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub bonded: u64,
    /// What it has unbonded and not withdrawn, oldest first.
    pub unbonding: Vec<UnbondingView>,
    /// The owners of the candidates that it nominates.
    pub nominates: Vec<PublicKey>,
    /// Its candidacy, if it has ever registered.
    pub candidate: Option<CandidateView>,
}

/// A validator with the stake behind it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SeatView {
    /// Its owner's account.
    pub owner: PublicKey,
    /// Its node's key.
    pub node: PublicKey,
    /// Its `host:port`, if a transaction has given one.
    pub address: Option<String>,
    /// Its commission, in basis points.
    pub commission_bps: u16,
    /// All the stake behind it.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub backing: u64,
    /// Its owner's part of that.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub self_bond: u64,
    /// How many nominators give the rest.
    pub nominators: u32,
}

/// The present validators, or the likely next ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetView {
    /// The block whose state it reflects.
    pub height: Height,
    /// Whether they stay for want of candidates.
    pub kept: bool,
    /// The validators, in the order in which they lead.
    pub validators: Vec<SeatView>,
}
