//! Making and checking signatures.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use quorate_core::{Digest, Ed25519Verifier, Scheme, Verifier};
use quorate_ledger::{BatchVerifier, SignedMessage, Signer, VoteKeys, verify_batch};

const MESSAGE: &[u8] = &[7; 150];

pub fn signer(index: usize) -> Signer {
    Signer::from_seed(Digest::of(&index.to_le_bytes()).0).unwrap()
}

pub fn votes(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("vote");
    for (name, keys) in [("Ed25519", VoteKeys::ed25519([1; 32])), ("BLS", VoteKeys::bls([1; 32]))] {
        let keys = keys.unwrap();
        let messages = (0..64_u8).map(|byte| [byte; 150]);
        let signed: Vec<_> = messages.map(|message| (message, keys.sign(&message))).collect();
        let (key, mut turns) = (keys.public_key(), signed.iter().cycle());
        group.bench_function(format!("sign, {name}"), |bencher| {
            bencher.iter(|| keys.sign(black_box(MESSAGE)))
        });
        group.bench_function(format!("verify, {name}"), |bencher| {
            bencher.iter(|| {
                let (message, signature) = turns.next().unwrap();
                assert!(keys.verify(&key, message, signature));
            })
        });
    }
    let (key, signature) = (signer(0).public_key(), signer(0).sign(MESSAGE));
    group.bench_function("verify, the core's Ed25519", |bencher| {
        bencher.iter(|| assert!(Ed25519Verifier.verify(&key, black_box(MESSAGE), &signature)))
    });
}

pub fn batches(criterion: &mut Criterion) {
    let (mut group, verifier) = (criterion.benchmark_group("batch"), BatchVerifier::default());
    for (size, signers) in [(1, 1), (16, 16), (256, 256), (2048, 2048), (2048, 256)] {
        let sign = |index: usize| {
            let signer = signer(index % signers);
            let (key, signature) = (signer.public_key(), signer.sign(MESSAGE));
            SignedMessage { key, message: MESSAGE, signature }
        };
        let mut batch: Vec<_> = (0..size).map(sign).collect();
        let name = format!("{size} by {signers}");
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(format!("{name}, new keys"), |bencher| {
            bencher.iter(|| assert!(verify_batch(&batch).is_empty()))
        });
        group.bench_function(format!("{name}, known keys"), |bencher| {
            bencher.iter(|| assert!(verifier.verify(&batch).is_empty()))
        });
        if signers == 2048 {
            batch.iter_mut().for_each(|signed| signed.message = b"another");
            group.bench_function(format!("{name}, all forged"), |bencher| {
                bencher.iter(|| assert_eq!(verifier.verify(&batch).len(), size))
            });
        }
    }
}
