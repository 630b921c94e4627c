//! The transactions of a run. Whatever is costly about them is done before the clock starts.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use quorate::api::json::batch;
use quorate::client::Client;
use quorate::home::SecretKey;
use quorate::load::Accounts;
use quorate::localnet::{DEV_BALANCE, account_file};
use quorate_actors::system_time_ms;
use quorate_core::{Digest, PublicKey};
use quorate_ledger::{Instruction, Signer, Target, encode_record, sign_transaction_for};

use crate::machine::on_all_cores;
use crate::offer::Offer;
use crate::setup::Setup;
use crate::workload::chain;

const RECORD_LIFETIME_MS: u64 = 30_000;
/// From when a transfer should be sent. It is half the default limit, so the plan may err both ways.
const SIGNED_LIFETIME_MS: u64 = 150_000;
/// A transfer with less to live might expire in a full queue, and is not sent.
const LEAST_LIFETIME_MS: u64 = 40_000;
/// How far ahead of its plan a run may start.
const EARLY_MS: u64 = 60_000;
/// Signatures that are timed, to tell when all will be made.
const SAMPLE: usize = 8192;

/// The transactions of one request, in a form that is cheap to keep until the chain is checked.
#[derive(Clone)]
pub enum Batch {
    Records { nonces: Range<u64>, expiry_ms: u64, data: Bytes },
    Signed { body: Bytes, count: usize, expiry_ms: u64 },
}

impl Batch {
    pub fn count(&self) -> usize {
        match self {
            Self::Records { nonces, .. } => (nonces.end - nonces.start) as usize,
            Self::Signed { count, .. } => *count,
        }
    }

    pub fn body(&self) -> Bytes {
        match self {
            Self::Signed { body, .. } => body.clone(),
            Self::Records { nonces, expiry_ms, data } => {
                let (chain, mut body) = (chain(), Vec::with_capacity(data.len() * 5 / 4));
                for (data, nonce) in data.chunks(data.len() / self.count()).zip(nonces.clone()) {
                    batch::push(&mut body, &encode_record(&chain, *expiry_ms, nonce, data));
                }
                body.into()
            }
        }
    }

    pub fn transactions(&self) -> Vec<Bytes> {
        batch::split(&self.body()).expect("it was joined here")
    }
}

pub enum Supply {
    /// Without end. They are made as they are sent, since that is only a copy.
    Records {
        next_nonce: u64,
        batch: u64,
        data: Bytes,
    },
    Signed(VecDeque<Batch>),
}

impl Supply {
    pub fn records(bytes: usize, batch: usize) -> Self {
        // Random, in case the disk compresses.
        let data = rand::random_iter::<u8>().take(bytes * batch).collect();
        Self::Records { next_nonce: rand::random::<u64>() >> 1, batch: batch as u64, data }
    }

    pub fn take(&mut self) -> Option<Batch> {
        let now_ms = system_time_ms();
        match self {
            Self::Records { next_nonce, batch, data } => {
                let nonces = *next_nonce..*next_nonce + *batch;
                *next_nonce = nonces.end;
                let expiry_ms = now_ms + RECORD_LIFETIME_MS;
                Some(Batch::Records { nonces, expiry_ms, data: data.clone() })
            }
            Self::Signed(batches) => std::iter::from_fn(|| batches.pop_front()).find(|batch| {
                matches!(batch, Batch::Signed { expiry_ms, .. } if *expiry_ms > now_ms + LEAST_LIFETIME_MS)
            }),
        }
    }

    /// Has the transfers at `positions` offered again, as a client would after a refusal.
    pub fn put_back(&mut self, batch: &Batch, positions: &[usize]) {
        let (Self::Signed(batches), &Batch::Signed { expiry_ms, count, .. }) = (self, batch) else {
            return;
        };
        if positions.len() == count {
            batches.push_front(batch.clone());
        } else if !positions.is_empty() {
            let transactions = batch.transactions();
            let body = batch::join(positions.iter().map(|&position| &transactions[position]));
            batches.push_front(Batch::Signed {
                body: body.into(),
                count: positions.len(),
                expiry_ms,
            });
        }
    }
}

/// Funded accounts, of which the first sign and the rest only receive.
pub struct Payers {
    signing: Accounts,
    pub ids: Vec<PublicKey>,
    fee: u64,
    lanes: usize,
    hot_account: bool,
}

impl Payers {
    /// Funds them from the test network in `dir`.
    pub async fn fund(setup: &Setup, signers: usize, dir: &Path, client: &Client) -> Result<Self> {
        let fee = client.status().await?.min_fee;
        let funder = SecretKey::read(&account_file(dir, 0))?;
        let signing = Accounts::derive(&funder, signers).at(Target { fee, ..Target::default() });
        let keyless = (signers..setup.accounts as usize)
            .map(|index| PublicKey(Digest::of(&index.to_le_bytes()).0));
        let ids: Vec<_> = signing.signers().iter().map(Signer::public_key).chain(keyless).collect();
        signing.fund(client, DEV_BALANCE / 2 / signers as u64).await?;
        signing.fund_others(client, &ids[signers..], 1).await?;
        Ok(Self { signing, ids, fee, lanes: setup.lanes.into(), hot_account: setup.hot_account })
    }

    /// Signs all that `offer` needs, on all cores, each to expire some time after it is due.
    pub async fn sign(&self, offer: &Offer) -> Supply {
        let total = offer.fresh_rate * offer.duration.as_secs_f64();
        let sampled = Instant::now();
        on_all_cores(SAMPLE, |turn| self.transfer(turn, 0));
        let signing = sampled.elapsed().mul_f64(total / SAMPLE as f64);
        let start_ms = system_time_ms() + signing.as_millis() as u64;
        let count = offer.batch;
        let batches = on_all_cores((total / count as f64).ceil() as usize, |index| {
            let turns = index * count..(index + 1) * count;
            let due_ms = start_ms + (1e3 * turns.start as f64 / offer.fresh_rate) as u64;
            let expiry_ms = due_ms + SIGNED_LIFETIME_MS;
            let body = batch::join(turns.map(|turn| self.transfer(turn, expiry_ms)));
            Batch::Signed { body: body.into_boxed_slice().into(), count, expiry_ms }
        });
        let too_early = start_ms.saturating_sub(system_time_ms() + EARLY_MS);
        tokio::time::sleep(Duration::from_millis(too_early)).await;
        Supply::Signed(batches.into())
    }

    fn transfer(&self, turn: usize, expiry_ms: u64) -> Vec<u8> {
        let signers = self.signing.signers();
        let signer = turn % signers.len();
        let lane = (self.lanes > 1).then(|| (signer % self.lanes) as _);
        let target = Target { lane, fee: self.fee, ..Target::default() };
        let to = self.ids[if self.hot_account { 0 } else { rand::random_range(0..self.ids.len()) }];
        let transfer = [Instruction::Transfer { to, amount: 1 }];
        sign_transaction_for(
            target,
            &signers[signer],
            &chain(),
            expiry_ms,
            rand::random(),
            &transfer,
        )
    }
}
