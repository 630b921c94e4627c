//! Cutting a payload into chunks, and rebuilding it.

use bytes::Bytes;
use criterion::{Criterion, Throughput};
use quorate_actors::{Code, Validator, ValidatorSet};
use quorate_core::{Digest, PayloadCommitment, PublicKey};

const RECORDS: u32 = 2048;
const RECORD_BYTES: u32 = 512;

pub fn chunks(criterion: &mut Criterion) {
    let record = |_| rand::random_iter::<u8>().take(RECORD_BYTES as usize).collect();
    let records: Vec<Bytes> = (0..RECORDS).map(record).collect();
    let bytes = RECORDS * RECORD_BYTES;
    let payload = PayloadCommitment { root: Digest::ZERO, count: RECORDS, bytes };
    let mut group = criterion.benchmark_group("coding");
    group.throughput(Throughput::Bytes(bytes.into()));
    for size in [4, 16, 100] {
        let validator = |index| Validator { node: PublicKey([index; 32]), bls: None };
        let code = Code::new(&ValidatorSet::new((1..=size).map(validator)).unwrap(), &payload);
        group.bench_function(format!("encode 1 MiB for {size}"), |bencher| {
            bencher.iter(|| code.encode(&records))
        });
        let coded = code.encode(&records);
        let parity = (0..size).rev().take(code.needed).map(|index| coded.chunk(index.into()));
        let parity: Vec<_> = parity.collect();
        group.bench_function(format!("decode it from the parity of {size}"), |bencher| {
            bencher.iter(|| code.decode(&parity).unwrap())
        });
    }
}
