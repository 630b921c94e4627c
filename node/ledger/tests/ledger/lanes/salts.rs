use quorate_core::light::ledger::account_key;
use quorate_core::light::trie::{Content, KeyHash};
use quorate_core::light::{Ending, StateProof};
use quorate_ledger::{verify_account_in, verify_entry_in};

use super::*;

/// Runs Alice's `instruction` under `nonce`, then a gift to her whose bytes anyone may know.
fn after(dataspace: u16, instruction: &Instruction, nonce: u64) -> (TempDir, Ledger) {
    let folder = TempDir::new().unwrap();
    let mut ledger = open_lanes(&folder, parse(tenants()));
    let (target, instructions) = (Target { dataspace, ..Target::default() }, [instruction.clone()]);
    let own =
        sign_transaction_for(target, &signer(ALICE), &chain().id, EXPIRY_MS, nonce, &instructions);
    let block = [wrap(own), at(0, None, BOB, &[settle(dataspace, ALICE, 1)])];
    let execution = ledger.execute(&header(1), &block, &[]).unwrap();
    assert_eq!([0, 1].map(|position| failure(&execution, position)), [None, None]);
    ledger.commit(1, execution.changes).unwrap();
    (folder, ledger)
}

#[test]
fn no_hash_of_a_restricted_value_follows_from_the_value() {
    // The last changes only Alice's balance there, which the gift then changes again.
    for instruction in [put("pin", "1234", None), transfer(BOB, 5), settle(0, BOB, 5)] {
        let root =
            |dataspace, nonce| after(dataspace, &instruction, nonce).1.reader().tip().state_root;
        assert_ne!(root(VAULT, 1), root(VAULT, 2));
        assert_eq!(root(SHOP, 1), root(SHOP, 2));
    }
}

#[test]
fn no_proof_of_a_public_key_shows_a_restricted_balance() {
    let is_shown = |dataspace| {
        let (_folder, ledger) = after(dataspace, &put("pin", "1234", None), 1);
        let path = KeyHash::of(&account_key(dataspace, &id(ALICE)));
        let beside = (0..).find_map(|number: u32| {
            let absent = ledger.reader().entry_in(0, &number.to_string(), true).unwrap();
            match StateProof::decode(&absent.proof.unwrap()).unwrap().ending() {
                Ending::Other(other, content) if other == path => Some(content),
                _ => None,
            }
        });
        matches!(beside, Some(Content::Short(value)) if value.starts_with(&101_u64.to_le_bytes()))
    };
    assert!(is_shown(SHOP));
    assert!(!is_shown(VAULT));
}

#[test]
fn salted_values_are_read_and_proved_like_any_other() {
    let (_folder, ledger) = after(VAULT, &put("pin", "1234", None), 1);
    let entry = ledger.reader().entry_in(VAULT, "pin", true).unwrap();
    let proved = verify_entry_in(VAULT, &entry.state_root, "pin", &entry.proof.unwrap()).unwrap();
    assert_eq!((&proved, &proved.as_ref().unwrap().value[..]), (&entry.value, &b"1234"[..]));
    let account = ledger.reader().account_in(VAULT, &id(ALICE), true).unwrap();
    let proved = verify_account_in(VAULT, &account.state_root, &id(ALICE), &account.proof.unwrap());
    assert_eq!(proved.unwrap().unwrap().balance, 101);
}

#[test]
fn equal_outcomes_have_different_receipts_only_in_a_restricted_dataspace() {
    let folder = TempDir::new().unwrap();
    let mut ledger = open_lanes(&folder, parse(tenants()));
    for (dataspace, differ) in [(VAULT, true), (SHOP, false)] {
        let block = ["a", "b"].map(|key| at(dataspace, None, ALICE, &[put(key, "", None)]));
        let receipts = ledger.execute(&header(1), &block, &[]).unwrap().receipts;
        assert_eq!(receipts[0] != receipts[1], differ);
        for receipt in receipts {
            assert_eq!(
                LedgerReceipt::decode(&receipt),
                Ok(LedgerReceipt::Succeeded { versions: vec![1] })
            );
        }
    }
}
