//! Reads, event streams and the command line, while the ledger takes writes.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use quorate::api::json::{Consistency, ReadQuery};
use quorate::client::{Client, Event};
use quorate::load::Latencies;
use quorate::localnet::Localnet;
use quorate_actors::system_time_ms;
use quorate_core::{Digest, PublicKey};
use tokio::process::Command;

use crate::setup::{Setup, this_program};
use crate::table::{cell, markdown};
use crate::trial::Trial;
use crate::workload::Workload;

#[derive(Clone, Copy)]
enum Read {
    Account(ReadQuery),
    Transaction,
    Block,
    /// Its latency runs from the block's time.
    Event,
    Command,
}

#[derive(clap::Args)]
pub struct Reads {
    /// Transfers a second meanwhile.
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    writes: u32,
}

/// What the readers ask about.
struct Subjects<'a> {
    network: &'a Localnet,
    program: &'a Path,
    height: u64,
    accounts: &'a [PublicKey],
    transactions: &'a [Digest],
}

impl Reads {
    pub async fn run(&self, setup: &Setup) -> Result<String> {
        let with = |consistency, proof| ReadQuery { consistency, proof, ..ReadQuery::default() };
        let cases = [
            ("none", Read::Block, 0),
            ("an account", Read::Account(with(Consistency::Local, false)), 8),
            ("with its proof", Read::Account(with(Consistency::Local, true)), 8),
            ("linearizable", Read::Account(with(Consistency::Linearizable, false)), 8),
            ("a transaction", Read::Transaction, 8),
            ("a block", Read::Block, 8),
            ("a block's event", Read::Event, 100),
            ("`quorate ops status`", Read::Command, 1),
        ];
        let head = ["", "readers", "a second", "p50 ms", "p99 ms", "writes' p50", "writes' p99"];
        let mut rows = vec![head.map(str::to_owned).into()];
        let (program, mut stage) =
            (this_program()?, Trial::on_loopback(setup, Workload::Ledger).start().await?);
        let offer = Workload::Ledger.pressing(setup, self.writes.into())?.smooth();
        let accounts = &stage.accounts();
        for (name, read, readers) in cases {
            let meanwhile = async |network: &mut Localnet| {
                let height = network.client(0).status().await?.height;
                let transactions = &latest_transactions(network.client(0), height).await?;
                let subjects =
                    Subjects { network, program: &program, height, accounts, transactions };
                subjects.keep_reading(read, readers, offer.duration).await
            };
            let (writes, _, (count, latencies)) = stage.offer_while(&offer, meanwhile).await?;
            let rate = f64::from(count) / offer.duration.as_secs_f64();
            let [p50, p99] = [50.0, 99.0].map(|percent| latencies.percentile_ms(percent));
            let times = [p50, p99, writes.p50_ms, writes.p99_ms].map(|ms| cell(ms, 1));
            let front = [name.to_owned(), readers.to_string(), cell(Some(rate), 0)];
            rows.push(front.into_iter().chain(times).collect());
        }
        stage.stop().await?;
        Ok(markdown(&rows))
    }
}

async fn latest_transactions(client: &Client, height: u64) -> Result<Vec<Digest>> {
    let blocks = (height.saturating_sub(20)..=height).map(|height| client.block(height));
    Ok(try_join_all(blocks).await?.into_iter().flat_map(|block| block.transactions).collect())
}

impl Subjects<'_> {
    /// Each reader has one request in flight.
    async fn keep_reading(
        &self,
        read: Read,
        readers: usize,
        duration: Duration,
    ) -> Result<(u32, Latencies)> {
        let (count, latencies) = (Cell::new(0), RefCell::new(Latencies::default()));
        let record = |latency| {
            count.set(count.get() + 1);
            latencies.borrow_mut().record(latency);
        };
        let reading = (0..readers).map(|reader| self.read_for_ever(read, reader, &record));
        if let Ok(ended) = tokio::time::timeout(duration, try_join_all(reading)).await {
            ended?;
        }
        Ok((count.get(), latencies.into_inner()))
    }

    async fn read_for_ever(
        &self,
        read: Read,
        reader: usize,
        record: &impl Fn(Duration),
    ) -> Result<()> {
        let node = reader % self.network.size();
        let client = self.network.client(node);
        loop {
            let start = Instant::now();
            match read {
                Read::Account(query) => drop(client.account(any_of(self.accounts), query).await?),
                Read::Transaction => drop(client.transaction(any_of(self.transactions)).await?),
                Read::Block => drop(client.block(rand::random_range(1..=self.height)).await?),
                Read::Event => return follow(client, record).await,
                Read::Command => {
                    let url = self.network.url(node).to_string();
                    let mut command = Command::new(self.program);
                    let output = command.args(["ops", "status", "--node", &url]).output().await?;
                    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                }
            }
            record(start.elapsed());
        }
    }
}

fn any_of<T: Copy>(all: &[T]) -> T {
    all[rand::random_range(0..all.len())]
}

async fn follow(client: &Client, record: &impl Fn(Duration)) -> Result<()> {
    let mut events = client.events(None).await?;
    loop {
        if let Event::Block(block) = events.next().await? {
            record(Duration::from_millis(system_time_ms().saturating_sub(block.time_ms)));
        }
    }
}
