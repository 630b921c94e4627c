//! Domain names.

mod bounds;
mod genesis;
mod replay;
mod rules;
mod spelling;

use quorate_actors::{Application, ValidatorSet};
use quorate_ledger::{
    DomainName, Failure, LedgerGenesis, NameCounts, NameEvent, NamesGenesis, Resolution, UNIVERSAL,
    verify_name,
};
use serde_json::{Value, json};

use crate::lanes::{OPERATORS, approved, assert_names, failure, govern, parse};
use crate::*;

const DOMAIN: &str = "site.p2p";

/// Execution checks no signature, so a member needs no secret. Lower numbers are lower keys.
type Who = u16;

fn key(who: Who) -> PublicKey {
    let mut key = [7; 32];
    key[..2].copy_from_slice(&who.to_be_bytes());
    PublicKey(key)
}

fn domain(text: &str) -> DomainName {
    text.parse().unwrap()
}

fn claim_on(domain: &str, who: Who, hash: &str) -> NameEvent {
    // The timestamp is a try at backdating.
    parse(
        json!({"type": "claim_upsert", "domain": domain, "claimant": key(who), "hash": hash, "timestamp": 1}),
    )
}

fn unclaim_on(domain: &str, who: Who) -> NameEvent {
    parse(json!({"type": "claim_remove", "domain": domain, "claimant": key(who)}))
}

fn ballot(kind: &str, domain: &str, voter: Who, claimant: Who) -> NameEvent {
    parse(json!({"type": kind, "domain": domain, "claimant": key(claimant), "voter": key(voter)}))
}

/// Every fourth member's is too long to lie in the domain's records.
fn claim(who: Who) -> NameEvent {
    claim_on(DOMAIN, who, &"h".repeat(if who.is_multiple_of(4) { 200 } else { 70 }))
}

fn vote(voter: Who, claimant: Who) -> NameEvent {
    ballot("vote_upsert", DOMAIN, voter, claimant)
}

fn together(events: &[NameEvent]) -> Transaction {
    let (NameEvent::ClaimUpsert { claimant: signer, .. }
    | NameEvent::ClaimRemove { claimant: signer, .. }
    | NameEvent::VoteUpsert { voter: signer, .. }
    | NameEvent::VoteRemove { voter: signer, .. }) = events[0];
    let transaction = quorate_ledger::LedgerTransaction {
        expiry_ms: EXPIRY_MS,
        nonce: 7,
        signer,
        target: Default::default(),
        instructions: events.iter().cloned().map(Instruction::from).collect(),
        signature: quorate_core::Signature([0; 64]),
    };
    wrap(transaction.to_bytes(&chain().id))
}

fn founding(policy: Value, voters: impl IntoIterator<Item = Who>) -> NamesGenesis {
    NamesGenesis {
        policy: parse(policy),
        voters: voters.into_iter().map(key).collect(),
        imported: None,
    }
}

/// A ledger whose blocks all commit. The members below 1,000 have accounts.
struct Bench {
    ledger: Ledger,
    height: u64,
    time_ms: u64,
    _folder: TempDir,
}

impl Bench {
    fn new(names: NamesGenesis) -> Self {
        let genesis = LedgerGenesis {
            accounts: (0..1_000).map(|who| (UNIVERSAL, key(who), 0)).collect(),
            validators: Some(ValidatorSet::of_nodes(OPERATORS.map(id)).unwrap().into()),
            names,
            ..LedgerGenesis::default()
        };
        let folder = TempDir::new().unwrap();
        let ledger = Ledger::open_with(&folder, &chain(), &genesis).unwrap();
        Self { ledger, height: 0, time_ms: 1_000, _folder: folder }
    }

    /// Commits a block at `time_ms`, and gives each transaction's failure.
    fn commit(&mut self, transactions: &[Transaction]) -> Vec<Option<Failure>> {
        self.height += 1;
        let header = Header { time_ms: self.time_ms, ..header(self.height) };
        let run = self.ledger.execute(&header, transactions, &[]).unwrap();
        let failures = (0..transactions.len()).map(|position| failure(&run, position)).collect();
        self.ledger.commit(self.height, run.changes).unwrap();
        failures
    }

    /// Commits a block a second later, in which each event must succeed.
    #[track_caller]
    fn block(&mut self, events: impl IntoIterator<Item = NameEvent>) {
        self.time_ms += 1_000;
        let transactions: Vec<_> = events.into_iter().map(|event| together(&[event])).collect();
        assert_eq!(self.commit(&transactions).into_iter().flatten().next(), None);
    }

    fn govern(&mut self, changes: Value) -> Option<Failure> {
        let revision = self.ledger.reader().catalog().revision;
        self.commit(&[govern(approved(revision, changes))])[0]
    }

    /// Every answer is also checked against its proof.
    fn resolve(&self, name: &str) -> Resolution {
        let (reader, name) = (self.ledger.reader(), domain(name));
        let reading = reader.names().resolve(&name, true).unwrap();
        let (root, proof) = (reader.tip().state_root, reading.proof.unwrap());
        verify_name(&root, &name, &proof, &reading.resolution).unwrap();
        reading.resolution
    }

    fn counts(&self) -> (u64, u64, u64) {
        let NameCounts { domains, claims, votes } = self.ledger.reader().names().counts().unwrap();
        (domains, claims, votes)
    }

    fn root(&self) -> Digest {
        self.ledger.reader().tip().state_root
    }
}
