//! The built-in applications of quorate, [`Ledger`] and [`Records`], and Ed25519 for servers.
//!
//! `docs/ledger.md` gives their rules and byte formats, and `docs/lanes.md` those of lanes.

mod admission;
pub mod amount;
mod block_run;
mod envelope;
mod evidence;
mod execution;
mod genesis;
mod governance;
pub mod hooks;
mod lanes;
mod layout;
mod ledger;
mod membership;
mod names;
mod outline;
mod reader;
mod receipt;
mod records;
mod signatures;
mod staking;
mod stored;
mod transaction;

pub use evidence::{Conviction, EvidenceFault};
pub use genesis::LedgerGenesis;
pub use governance::{Approval, Change, Proposal, ProposalError};
pub use lanes::*;
pub use layout::{Account, Entry};
pub use ledger::{Ledger, LedgerChanges};
pub use membership::*;
pub use names::*;
pub use quorate_state::{Proof, ProofError};
pub use reader::{
    LedgerReader, Reading, verify_account, verify_account_in, verify_catalog, verify_entry,
    verify_entry_in,
};
pub use receipt::{Failure, LedgerReceipt};
pub use records::{Record, Records, encode_record};
pub use signatures::*;
pub use staking::*;
pub use transaction::{
    Instruction, LedgerTransaction, MAX_INSTRUCTIONS, MAX_KEY_BYTES, MAX_VALUE_BYTES, OverLimit,
    Target, check_instructions, check_key, sign_transaction, sign_transaction_for,
};
