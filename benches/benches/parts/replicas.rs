//! The core's steps and its codec, with signatures that cost nothing.

use std::collections::VecDeque;
use std::hint::black_box;

use criterion::Criterion;
use quorate_actors::to_bytes;
use quorate_core::*;

/// Takes every signature.
#[derive(Clone)]
struct Trusting(PublicKey);

impl Verifier for Trusting {
    type Key = PublicKey;
    type Signature = Signature;

    fn verify(&self, _: &PublicKey, _: &[u8], _: &Signature) -> bool {
        true
    }
}

impl Scheme for Trusting {
    fn public_key(&self) -> PublicKey {
        self.0
    }

    fn sign(&self, _: &[u8]) -> Signature {
        Signature([1; 64])
    }
}

enum Due<const N: usize> {
    Message(PublicKey, Box<Envelope<Signature, N>>),
    Other(Input<'static, PublicKey, Signature, N>),
}

/// `N` validators that always have a transaction, and whose hosts answer at once.
struct Set<const N: usize> {
    keys: Vec<PublicKey>,
    replicas: Vec<Replica<Trusting, N>>,
    due: VecDeque<(usize, Due<N>)>,
    last_proposal: Option<Box<Envelope<Signature, N>>>,
}

impl<const N: usize> Set<N> {
    fn new() -> Self {
        let keys: Vec<_> = (1..=N).map(|index| PublicKey([index as u8; 32])).collect();
        let replica = |key: &PublicKey| {
            let restore = Restore {
                chain: Chain { id: "bench".parse().unwrap(), genesis: Digest::ZERO },
                max_clock_drift_ms: u64::MAX / 2,
                epoch: EpochInfo {
                    number: Epoch(0),
                    validators: ValidatorSet::new(keys.clone()).unwrap(),
                    start: Anchor { height: 0, value: Digest::ZERO, time_ms: 0 },
                },
                last_commit: None,
                safety: Some(&Safety::initial()),
                uncommitted: &[],
                override_lost_lease: false,
            };
            Replica::new(Trusting(*key), restore).unwrap()
        };
        let first = [Input::Start, Input::Transactions(true)].into_iter();
        let due = first.flat_map(|input| (0..N).map(move |node| (node, Due::Other(input))));
        let replicas = keys.iter().map(replica).collect();
        Self { keys, replicas, due: due.collect(), last_proposal: None }
    }

    fn commit_one(&mut self) {
        let height = self.replicas[0].committed().height;
        while self.replicas[0].committed().height == height {
            let (node, due) = self.due.pop_front().expect("the set has stalled");
            let input = match &due {
                Due::Message(from, envelope) => Input::Message(*from, envelope),
                Due::Other(input) => *input,
            };
            self.step(node, input);
        }
    }

    fn step(&mut self, node: usize, input: Input<'_, PublicKey, Signature, N>) {
        let Self { keys, replicas, due, last_proposal } = self;
        let mut carry_out = |output: Output<'_, Signature, N>| {
            let answer = match output {
                Output::Send(to, envelope) => {
                    if matches!(envelope.message, Message::Proposal(_)) {
                        *last_proposal = Some(Box::new(envelope.clone()));
                    }
                    let gets = |peer: &usize| to == To::Everyone || to == To::Peer(keys[*peer]);
                    let copy = |peer| (peer, Due::Message(keys[node], Box::new(envelope.clone())));
                    return due.extend((0..N).filter(|peer| *peer != node).filter(gets).map(copy));
                }
                Output::Build(draft, _) => {
                    let payload = PayloadCommitment { root: draft.parent, count: 1, bytes: 1 };
                    Input::Built(draft, payload)
                }
                Output::Execute { header, .. } => {
                    let (state_root, receipts_root) = (Digest::ZERO, Digest::ZERO);
                    let result = BlockResult { state_root, receipts_root, next_validators: None };
                    Input::Executed(header.digest(), Some(result))
                }
                Output::Write { ticket, .. } => Input::Synced(ticket),
                Output::Pace(Pace::Pulse(pulse)) => {
                    Input::Alarm(Alarm::BlockDue(pulse.next_height))
                }
                _ => return,
            };
            due.push_back((node, Due::Other(answer)));
        };
        replicas[node].handle(input, 0, &mut carry_out).unwrap();
    }
}

pub fn steps(criterion: &mut Criterion) {
    fn of<const N: usize>(criterion: &mut Criterion) {
        let mut set = Set::<N>::new();
        let name = format!("core/a block on all {N} replicas");
        criterion.bench_function(&name, |bencher| bencher.iter(|| set.commit_one()));
    }
    of::<4>(criterion);
    of::<16>(criterion);
}

pub fn codec(criterion: &mut Criterion) {
    let mut set = Set::<16>::new();
    (0..3).for_each(|_| set.commit_one());
    let proposal = set.last_proposal.unwrap();
    let bytes = to_bytes(&proposal);
    let mut group = criterion.benchmark_group("codec");
    group.bench_function("encode a proposal among 16", |bencher| {
        bencher.iter(|| to_bytes(black_box(&proposal)))
    });
    group.bench_function("decode it", |bencher| {
        bencher.iter(|| Envelope::<Signature, 16>::decode(black_box(&bytes)).unwrap())
    });
}
