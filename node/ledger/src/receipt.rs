//! What running one of the ledger's transactions gave.

use std::fmt;

use bincode::{Decode, Encode};
use quorate_actors::{Receipt, to_bytes};
use quorate_core::codec::{self, CodecError};
use quorate_core::light::ledger::{PAID, RECEIPT_VERSION as VERSION, ReceiptParts, SALTED};
use quorate_core::{Digest, Domain, PublicKey, Signature};

use crate::{EvidenceFault, MAX_INSTRUCTIONS, NameFailure, Settlement, StakeFailure};

const SALT: Domain = Domain::new("quorate receipt salt 1");
/// Room for a settlement from every instruction.
const MAX_BYTES: usize = 32 + size_of::<Settlement>() * MAX_INSTRUCTIONS;

/// Why a transaction failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, thiserror::Error)]
pub enum Failure {
    /// The signer has no account.
    #[error("the signer has no account; a transfer to it makes one")]
    UnknownSigner,
    /// The signer has less than the amount.
    #[error("the balance is {balance}, which is less than the amount of {amount}")]
    InsufficientFunds {
        /// What the signer had.
        balance: u64,
        /// What it tried to send.
        amount: u64,
    },
    /// The recipient's balance, or the key's version, would not fit in 64 bits.
    #[error("the recipient's balance or the key's version would not fit in 64 bits")]
    Overflow,
    /// The key belongs to another account.
    #[error("the key belongs to account {owner}")]
    NotOwner {
        /// That account.
        owner: PublicKey,
    },
    /// `if_version` is not the key's version.
    #[error("the key's version is {found}, not {expected} (0 means absent)")]
    VersionMismatch {
        /// `if_version`.
        expected: u64,
        /// The key's version, or 0 if it is absent.
        found: u64,
    },
    /// The key to delete is absent.
    #[error("the key does not exist")]
    NoSuchKey,
    /// It would settle, and no lane takes it. Honest validators vote for no block that holds one.
    #[error("no lane takes the transaction")]
    Unroutable,
    /// The proposal is for another revision of the catalog.
    #[error("the proposal is for revision {proposed}, and the catalog is at revision {current}")]
    StaleRevision {
        /// The proposal's revision.
        proposed: u64,
        /// The catalog's.
        current: u64,
    },
    /// The proposal lacks the valid approvals of a quorum.
    #[error("a quorum of the validators has not approved the proposal")]
    NotApproved,
    /// The proposal would break a rule of the catalog, the validators or the limits.
    #[error(
        "the proposal would break a rule of the catalog, the validators, the limits or the voters"
    )]
    InvalidChange,
    /// A report of evidence was not taken.
    #[error(transparent)]
    Evidence(EvidenceFault),
    /// The proposal would remove every validator.
    #[error("the validator set would be empty; add a validator in the same proposal")]
    EmptySet,
    /// The proposal would change the validators of a chain under stake.
    #[error(
        "in npos mode stake elects the validators, and no proposal changes them; see `quorate stake`"
    )]
    ElectedSet,
    /// The key that asks for readmission is no longer a validator's.
    #[error("the signer is not a validator")]
    NotValidator,
    /// The validator was readmitted a moment ago.
    #[error("the validator has just been readmitted; ask again in {wait_ms} ms")]
    ReadmittedLately {
        /// How long until it may ask again, by block time.
        wait_ms: u64,
    },
    /// The signer could not pay the fee, and has lost what it had.
    #[error("the balance was {balance}, which is less than the fee of {fee}")]
    UnpaidFee {
        /// What the signer had.
        balance: u64,
        /// The transaction's price times its TEU.
        fee: u64,
    },
    /// A step with stake was refused.
    #[error(transparent)]
    Stake(StakeFailure),
    /// An event of a domain name was refused.
    #[error(transparent)]
    Name(NameFailure),
}

impl Failure {
    /// A stable name for programs to match on.
    pub fn code(&self) -> &'static str {
        match self {
            Self::UnknownSigner => "unknown_signer",
            Self::InsufficientFunds { .. } => "insufficient_funds",
            Self::Overflow => "overflow",
            Self::NotOwner { .. } => "not_owner",
            Self::VersionMismatch { .. } => "version_mismatch",
            Self::NoSuchKey => "no_such_key",
            Self::Unroutable => "unroutable",
            Self::StaleRevision { .. } => "stale_revision",
            Self::NotApproved => "not_approved",
            Self::InvalidChange => "invalid_change",
            Self::Evidence(fault) => fault.code(),
            Self::EmptySet => "empty_set",
            Self::ElectedSet => "elected_set",
            Self::UnpaidFee { .. } => "unpaid_fee",
            Self::Stake(failure) => failure.code(),
            Self::Name(failure) => failure.code(),
            Self::NotValidator => "not_validator",
            Self::ReadmittedLately { .. } => "readmitted_lately",
        }
    }
}

/// A decoded receipt.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum LedgerReceipt {
    /// Every instruction took effect.
    Succeeded {
        /// The new version from each put, in order.
        versions: Vec<u64>,
    },
    /// Nothing changed, but for the fee.
    Failed {
        /// The position of the instruction that failed, from 0. An unknown signer fails at 0.
        instruction: u16,
        /// Why.
        reason: Failure,
    },
    /// Every instruction took effect, and some moved funds to other dataspaces.
    Settled {
        /// The new version from each put, in order.
        versions: Vec<u64>,
        /// Those moves, in order; at least one.
        settlements: Vec<Settlement>,
    },
}

impl LedgerReceipt {
    const PLAIN_SUCCESS: Self = Self::Succeeded { versions: Vec::new() };

    /// Whether the transaction took effect.
    pub fn succeeded(&self) -> bool {
        !matches!(self, Self::Failed { .. })
    }

    /// What the transaction moved to other dataspaces.
    pub fn settlements(&self) -> &[Settlement] {
        match self {
            Self::Settled { settlements, .. } => settlements,
            _ => &[],
        }
    }

    /// The bytes that a block holds. There are none for a success without puts.
    pub fn to_bytes(&self) -> Receipt {
        if *self == Self::PLAIN_SUCCESS {
            return Receipt::new();
        }
        Receipt::copy_from_slice(&to_bytes(&(VERSION, self)))
    }

    /// The bytes that a block holds for a transaction that has paid `fee`.
    pub(crate) fn to_paid_bytes(&self, fee: u64) -> Receipt {
        match fee {
            0 => self.to_bytes(),
            _ => [&[PAID][..], &fee.to_le_bytes(), &self.to_bytes()].concat().into(),
        }
    }

    /// The fee that a block's receipt says was paid.
    pub fn fee(bytes: &[u8]) -> u64 {
        ReceiptParts::of(bytes).fee
    }

    /// The bytes that a block holds for a restricted dataspace. Without the salt, which comes from
    /// a signature that no route shows, the block's public hashes would confirm a guess at them.
    pub(crate) fn to_salted_bytes(&self, fee: u64, signature: &Signature) -> Receipt {
        [&[SALTED][..], &SALT.hash(signature).0, &self.to_paid_bytes(fee)].concat().into()
    }

    /// The salt of a block's receipt, if it has one.
    pub(crate) fn salt(bytes: &[u8]) -> Option<Digest> {
        ReceiptParts::of(bytes).salt
    }

    /// Reads what a block holds, and nothing else.
    pub fn decode(bytes: &[u8]) -> Result<Self, CodecError> {
        let bytes = ReceiptParts::of(bytes).body;
        if bytes.is_empty() {
            return Ok(Self::PLAIN_SUCCESS);
        }
        match codec::decode::<Self, MAX_BYTES>(codec::strip_version(bytes, VERSION)?)? {
            receipt if receipt == Self::PLAIN_SUCCESS => Err(CodecError::Malformed),
            Self::Settled { settlements, .. } if settlements.is_empty() => {
                Err(CodecError::Malformed)
            }
            receipt => Ok(receipt),
        }
    }
}

impl fmt::Display for LedgerReceipt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Succeeded { versions } => match versions.as_slice() {
                [] => write!(formatter, "succeeded"),
                [version] => write!(formatter, "succeeded, with version {version}"),
                _ => write!(formatter, "succeeded, with versions {versions:?}"),
            },
            Self::Settled { versions, settlements } => {
                let plain = Self::Succeeded { versions: versions.clone() };
                write!(formatter, "{plain}; settlements: {}", settlements.len())
            }
            Self::Failed { instruction, reason } => {
                write!(formatter, "failed at instruction {instruction}: {reason}")
            }
        }
    }
}
