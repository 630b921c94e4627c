//! Tests of both applications, and of their signatures.

mod agreement;
mod bls;
mod evidence;
mod formats;
mod lanes;
mod membership;
mod names;
mod rules;
mod staking;

use quorate_actors::Transaction;
use quorate_core::{Chain, Digest, Header, PayloadCommitment, PublicKey, ValidatorIndex};
use quorate_ledger::{Instruction, Ledger, Signer, sign_transaction};
use tempfile::TempDir;

const ALICE: u8 = 1;
const BOB: u8 = 2;
const RICH: u8 = 3;
const STRANGER: u8 = 4;
const EXPIRY_MS: u64 = 1000;

fn chain() -> Chain {
    Chain { id: "test".parse().unwrap(), genesis: Digest([9; 32]) }
}

fn signer(who: u8) -> Signer {
    Signer::from_seed([who; 32]).unwrap()
}

fn id(who: u8) -> PublicKey {
    signer(who).public_key()
}

fn open(folder: &TempDir) -> Ledger {
    Ledger::open(folder, &chain(), &[(id(ALICE), 100), (id(BOB), 0), (id(RICH), u64::MAX)]).unwrap()
}

fn header(height: u64) -> Header {
    let (proposer, payload) = (ValidatorIndex::default(), PayloadCommitment::EMPTY);
    Header { height, parent: Digest::ZERO, time_ms: 0, proposer, payload }
}

fn wrap(bytes: Vec<u8>) -> Transaction {
    Transaction { id: Digest::of(&bytes), expiry_ms: EXPIRY_MS, bytes: bytes.into() }
}

fn signed(who: u8, instructions: &[Instruction]) -> Transaction {
    wrap(sign_transaction(&signer(who), &chain().id, EXPIRY_MS, 7, instructions))
}

fn transfer(to: u8, amount: u64) -> Instruction {
    Instruction::Transfer { to: id(to), amount }
}

fn put(key: &str, value: &str, if_version: Option<u64>) -> Instruction {
    Instruction::Put { key: key.into(), value: value.into(), if_version }
}

fn delete(key: &str, if_version: Option<u64>) -> Instruction {
    Instruction::Delete { key: key.into(), if_version }
}
