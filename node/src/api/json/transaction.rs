//! Submitting transactions, and asking after them.

use quorate_core::{Digest, Height};
use quorate_ledger::LedgerReceipt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, SettlementJson};

/// What a submission waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// The commit.
    Commit,
}

/// The query of `POST /v1/transactions`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubmitQuery {
    /// Without it, the reply comes once the mempool has the transaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
}

/// Which transactions a [`BatchReply`] lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Results {
    /// Those that were rejected or failed and, after a wait, those not committed.
    #[default]
    Exceptions,
    /// Every one.
    All,
}

/// The query of `POST /v1/transactions/batch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchQuery {
    /// Without it, the reply comes once the mempool has the transactions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    /// Which transactions the reply lists.
    #[serde(default)]
    pub results: Results,
}

/// Where a transaction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TransactionStatus {
    /// It waits for a block.
    Pending,
    /// It is in a block; its receipt says whether it succeeded. This is final.
    Committed,
    /// A committed block's time is past its expiry. This is final.
    Expired,
    /// This node has let it go. It may still commit.
    Dropped,
    /// This node did not take it in. Only batches report this; a single one gets a 4xx.
    Rejected,
}

/// What running a transaction gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// Whether all of its instructions took effect. Otherwise none did.
    pub success: bool,
    /// What it paid, whether or not it succeeded. It is left out if that was nothing.
    #[serde(default, with = "super::amount", skip_serializing_if = "is_zero")]
    #[schemars(with = "super::amount::Amount")]
    pub fee: u64,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The kind of failure, as [`Failure::code`](quorate_ledger::Failure::code).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The position of the instruction that failed, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction: Option<u16>,
    /// The new version from each put, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<u64>,
    /// What it moved to other dataspaces, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settlements: Vec<SettlementJson>,
    /// The application's own encoding, which the block's receipts root covers.
    #[serde(with = "hex")]
    #[schemars(with = "super::HexText")]
    pub hex: Vec<u8>,
}

impl Receipt {
    /// Reads the bytes that a block holds.
    pub fn of(receipt: &[u8]) -> Self {
        let failed =
            Self { fee: LedgerReceipt::fee(receipt), hex: receipt.to_vec(), ..Self::default() };
        if let Some(outcome) = crate::embed::receipt::read(receipt) {
            return Self { success: outcome.is_ok(), error: outcome.err(), ..failed };
        }
        match LedgerReceipt::decode(receipt) {
            Ok(LedgerReceipt::Succeeded { versions }) => Self { success: true, versions, ..failed },
            Ok(LedgerReceipt::Settled { versions, settlements }) => {
                let settlements = settlements.into_iter().map(Into::into).collect();
                Self { success: true, versions, settlements, ..failed }
            }
            Ok(LedgerReceipt::Failed { instruction, reason }) => Self {
                error: Some(reason.to_string()),
                code: Some(reason.code().to_owned()),
                instruction: Some(instruction),
                ..failed
            },
            Err(cause) => Self { error: Some(format!("unreadable receipt: {cause}")), ..failed },
        }
    }
}

fn is_zero(amount: &u64) -> bool {
    *amount == 0
}

/// The reply to `POST /v1/transactions` and `GET /v1/transactions/{id}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TransactionReply {
    /// The hash of its bytes.
    pub id: Digest,
    /// Where it stands.
    pub status: TransactionStatus,
    /// Its block, if it is committed.
    pub height: Option<Height>,
    /// Its receipt, if it is committed.
    pub receipt: Option<Receipt>,
    /// Whether this node has dropped its bytes, as a `commitment_only` lane asks. Only
    /// `GET /v1/transactions/{id}` tells.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub body_dropped: bool,
    /// Why it was dropped or rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// One transaction of a batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BatchEntry {
    /// Its position in the request, from 0.
    pub position: usize,
    /// Where it stands.
    #[serde(flatten)]
    pub transaction: TransactionReply,
    /// The kind of its rejection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
}

/// The reply to `POST /v1/transactions/batch`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BatchReply {
    /// How many the request held: `committed + pending + dropped + expired + rejected`.
    pub submitted: usize,
    /// How many are in a block, failed ones included.
    pub committed: usize,
    /// How many of the committed ones failed.
    pub failed: usize,
    /// How many wait for a block.
    pub pending: usize,
    /// How many this node took in and let go.
    pub dropped: usize,
    /// How many it took in and saw expire.
    pub expired: usize,
    /// How many it did not take in.
    pub rejected: usize,
    /// The greatest height among the committed ones.
    pub height: Option<Height>,
    /// Those that [`BatchQuery::results`] asked for, in order.
    pub entries: Vec<BatchEntry>,
}
