//! Floods one lane at ten times its capacity, and measures another lane's latency and the memory.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use quorate::api::json::{BatchQuery, Results, batch};
use quorate::client::Client;
use quorate::home::SecretKey;
use quorate::load::{self, Accounts, Schedule};
use quorate::localnet::{Localnet, Testnet, account_file};
use quorate_actors::{LaneId, system_time_ms};
use quorate_core::ChainId;
use quorate_ledger::{Catalog, LaneEntry, Target, UNIVERSAL};

use crate::setup::Setup;
use crate::table::{cell, markdown};
use crate::trial::PATIENCE;
use crate::usage::{largest_rss_mib, total_of};
use crate::workload::chain;

const QUIET: LaneId = 0;
const NOISY: LaneId = 1;
/// Five transfers in a block. The quiet lane makes 100 blocks a second, so this takes 500 a second.
const CAPACITY: u64 = 50;
const FLOOD_BATCH: u64 = 50;
const FLOOD_INTERVAL: Duration = Duration::from_millis(10);
const QUIET_RATE: u32 = 100;
const LIFETIME_MS: u64 = 30_000;

#[derive(clap::Args)]
pub struct Flood {
    /// How many windows of `--seconds` the flood lasts. One without it comes first.
    #[arg(long, default_value_t = 8)]
    windows: u32,
}

impl Flood {
    pub async fn run(&self, setup: &Setup) -> Result<String> {
        let (data, mut lanes) = (setup.fresh_dir()?, Catalog::default());
        let noisy = LaneEntry { capacity: CAPACITY, ..LaneEntry::new(NOISY, "noisy", UNIVERSAL) };
        lanes.lanes.push(noisy);
        let validators = setup.validators();
        let testnet = Testnet { lanes: Some(lanes), validators, ..Testnet::new(chain()) };
        let mut network = Localnet::create(&setup.binary()?, data.path(), testnet)?;
        network.start_all()?;
        network.wait_ready(PATIENCE).await?;
        let client = network.client_of_all()?;
        for lane in [QUIET, NOISY] {
            accounts(data.path(), lane)?.fund(&client, 1_000_000).await?;
        }

        let head = ["window", "p50 ms", "p99 ms", "flooded lane's commits/s", "pending", "RSS MiB"];
        let mut rows = vec![head.map(str::to_owned).into()];
        let schedule = Schedule { rate: QUIET_RATE, duration: setup.duration() };
        let mut flooding = None;
        for window in 0..=self.windows {
            if window == 1 {
                let noisy = accounts(data.path(), NOISY)?.at(target(NOISY));
                flooding = Some(tokio::spawn(flood(client.clone(), noisy, chain())));
            }
            let before = committed(&client).await?;
            let quiet = accounts(data.path(), QUIET)?.at(target(QUIET));
            let report = load::run(&client, quiet, schedule, |_, _| ()).await?;
            ensure!(report.committed == schedule.total(), "the quiet lane lost some: {report:?}");
            let noisy = committed(&client).await? - before - report.committed as f64;
            rows.push(vec![
                if window == 0 { "quiet".to_owned() } else { format!("flood {window}") },
                cell(report.p50_ms, 1),
                cell(report.p99_ms, 1),
                cell(Some(noisy / schedule.duration.as_secs_f64()), 0),
                client.status().await?.pending.to_string(),
                cell(largest_rss_mib(&network), 0),
            ]);
        }
        if let Some(flooding) = flooding {
            flooding.abort();
            flooding.await.unwrap_or(Ok(()))?;
        }
        network.stop_all().await?;
        Ok(markdown(&rows))
    }
}

fn target(lane: LaneId) -> Target {
    Target { lane: Some(lane), ..Target::default() }
}

fn accounts(data: &Path, lane: LaneId) -> Result<Accounts> {
    Ok(Accounts::derive(&SecretKey::read(&account_file(data, lane.into()))?, 256))
}

/// Waits for no commit, so that a long queue does not slow it.
async fn flood(client: Client, accounts: Accounts, chain: ChainId) -> Result<()> {
    let mut ticks = tokio::time::interval(FLOOD_INTERVAL);
    for round in 0.. {
        ticks.tick().await;
        let expiry_ms = system_time_ms() + LIFETIME_MS;
        let senders = round * FLOOD_BATCH..(round + 1) * FLOOD_BATCH;
        let body = batch::join(senders.map(|sender| accounts.transfer(sender, &chain, expiry_ms)));
        let query = BatchQuery { wait: None, results: Results::Exceptions };
        client.rotated(round as usize).submit_batch(body.into(), query).await?;
    }
    Ok(())
}

async fn committed(client: &Client) -> Result<f64> {
    total_of(&client.metrics().await?, "quorate_transactions_committed_total")
}
