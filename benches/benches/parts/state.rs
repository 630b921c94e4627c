//! The state tree, as the ledger uses it: a transfer reads and updates two keys.

use std::cell::LazyCell;

use criterion::{Criterion, Throughput};
use quorate_actors::{Application, Transaction};
use quorate_core::{Chain, Digest, Header, PayloadCommitment, PublicKey};
use quorate_ledger::{Instruction, Ledger, Signer, UNIVERSAL, sign_transaction};
use tempfile::TempDir;

use crate::signatures::signer;

const SENDERS: usize = 100_000;

struct Funded {
    ledger: Ledger,
    transfers: Vec<Transaction>,
    ids: Vec<PublicKey>,
    header: Header,
    _folder: TempDir,
}

impl Funded {
    fn new(accounts: usize) -> Self {
        let chain = Chain { id: "bench".parse().unwrap(), genesis: Digest::ZERO };
        let senders: Vec<_> = (0..SENDERS).map(signer).collect();
        let others = (SENDERS..accounts).map(|index| PublicKey(Digest::of(&index.to_le_bytes()).0));
        let ids: Vec<_> = senders.iter().map(Signer::public_key).chain(others).collect();
        let transfer = |from| {
            let step =
                Instruction::Transfer { to: ids[rand::random_range(0..accounts)], amount: 1 };
            let bytes = sign_transaction(from, &chain.id, 0, 0, &[step]);
            Transaction { id: Digest::of(&bytes), expiry_ms: 0, bytes: bytes.into() }
        };
        let transfers = senders.iter().map(transfer).collect();
        let genesis: Vec<_> = ids.iter().map(|id| (*id, 1 << 40)).collect();
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let ledger = Ledger::open(folder.path(), &chain, &genesis).unwrap();
        let payload = PayloadCommitment::EMPTY;
        let header = Header { height: 0, parent: Digest::ZERO, time_ms: 0, proposer: 0, payload };
        Self { ledger, transfers, ids, header, _folder: folder }
    }

    fn run_block(&mut self, size: usize) {
        let first = self.header.height as usize * size % SENDERS;
        self.header.height += 1;
        let block = &self.transfers[first..first + size];
        let execution = self.ledger.execute(&self.header, block, &[]).unwrap();
        assert!(execution.receipts.iter().all(|receipt| receipt.is_empty()));
        self.ledger.commit(self.header.height, execution.changes).unwrap();
        self.ledger.durable(self.header.height).unwrap();
    }
}

pub fn transfers(criterion: &mut Criterion) {
    for accounts in [100_000, 10_000_000] {
        // So that a filter which leaves these out does not wait for them.
        let mut funded = LazyCell::new(|| Funded::new(accounts));
        let mut group = criterion.benchmark_group(format!("state of {accounts}"));
        for size in [5000, 500, 1] {
            group.throughput(Throughput::Elements(size as u64));
            group.bench_function(format!("a block of {size} transfers"), |bencher| {
                let funded = &mut *funded;
                bencher.iter(|| funded.run_block(size))
            });
        }
        group.bench_function("a proof", |bencher| {
            let (reader, mut ids) = (funded.ledger.reader(), funded.ids.iter().cycle());
            bencher.iter(|| reader.account_in(UNIVERSAL, ids.next().unwrap(), true).unwrap())
        });
    }
}
