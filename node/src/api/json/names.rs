//! Domain names: the voters, and events as JSON.

use quorate_actors::LaneId;
use quorate_core::{ChainId, Height, PublicKey, Signature};
use quorate_ledger::{Instruction, LedgerTransaction, NameEvent, NamePolicy, Target, UNIVERSAL};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Consistency, amount};

/// The query of `GET /v1/names/{domain}`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NameQuery {
    /// Whether to prove the domain's records and the voters.
    pub proof: bool,
    /// Wait until the state has reached this height.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_height: Option<Height>,
    /// How new the read must be.
    pub consistency: Consistency,
}

/// The query of `GET /v1/names`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NamePageQuery {
    /// The `next` of the page before; 0 for the first.
    pub from: u64,
}

/// The reply to `GET /v1/voters`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VotersReply {
    /// Those whose votes on domain names count, ascending.
    pub voters: Vec<PublicKey>,
    /// How many counted votes make a quorum.
    pub needed: u32,
    /// The chain's policy.
    pub policy: NamePolicy,
    /// The height that the read reflects.
    pub height: Height,
}

/// A transaction of name events, as JSON: the body of `POST /v1/name-events`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedEvents {
    /// The chain that it is for.
    pub chain_id: ChainId,
    /// The last block time, in milliseconds since 1970, at which it may run.
    pub expiry_ms: u64,
    /// A random number.
    #[serde(with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub nonce: u64,
    /// The claimant or voter.
    pub signer: PublicKey,
    /// The lane that it must take; otherwise the policy chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<LaneId>,
    /// What it pays for each TEU; 0 on a permissioned chain.
    #[serde(default, with = "amount")]
    #[schemars(with = "amount::Amount")]
    pub fee: u64,
    /// They succeed or fail together.
    pub events: Vec<NameEvent>,
    /// That of the transaction's bytes, which hold each domain in its normal form.
    pub signature: Signature,
}

impl SignedEvents {
    /// The JSON form of `transaction`, unless it holds anything but name events.
    pub fn of(chain_id: ChainId, transaction: LedgerTransaction) -> Option<Self> {
        let LedgerTransaction { expiry_ms, nonce, signer, target, instructions, signature } =
            transaction;
        let events = instructions.into_iter().map(|instruction| match instruction {
            Instruction::Name(event) => Some(*event),
            _ => None,
        });
        let (events, Target { lane, fee, .. }) = (events.collect::<Option<_>>()?, target);
        Some(Self { chain_id, expiry_ms, nonce, signer, lane, fee, events, signature })
    }

    /// The transaction's bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        let Self { chain_id, expiry_ms, nonce, signer, lane, fee, events, signature } = self;
        let target = Target { dataspace: UNIVERSAL, lane, fee };
        let instructions = events.into_iter().map(Instruction::from).collect();
        LedgerTransaction { expiry_ms, nonce, signer, target, instructions, signature }
            .to_bytes(&chain_id)
    }
}
