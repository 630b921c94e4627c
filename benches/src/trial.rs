//! Runs of one workload on a fresh quorate network.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate::client::Client;
use quorate::localnet::Localnet;
use quorate_core::PublicKey;
use tempfile::TempDir;

use crate::figures::{Figures, Series};
use crate::offer::{self, Offer, Outcome};
use crate::setup::Setup;
use crate::supply::{Payers, Supply};
use crate::usage::{Metrics, Usage, cpu_time, largest_rss_mib};
use crate::wan::Wan;
use crate::workload::Workload;
use crate::{audit, catch_up};

pub const PATIENCE: Duration = Duration::from_secs(60);

/// All that decides a network.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub setup: &'a Setup,
    pub workload: Workload,
    /// The links between its validators, if they are not on loopback.
    pub wan: Option<&'a Wan>,
    /// Whether a run at the peak ends with a restart, and with a new observer that syncs.
    pub catch_up: bool,
}

/// A network that runs and has its accounts.
pub struct Stage<'a> {
    trial: Trial<'a>,
    network: Localnet,
    /// The first so many validators get the load, and are measured.
    pub serving: usize,
    payers: Option<Payers>,
    idle_rss_mib: Option<f64>,
    /// Last, so that the nodes end before their files go.
    data: TempDir,
}

impl<'a> Trial<'a> {
    pub fn on_loopback(setup: &'a Setup, workload: Workload) -> Self {
        Self { setup, workload, wan: None, catch_up: false }
    }

    /// The [peak](Self::peak), as often as the setup asks.
    pub async fn peaks(self) -> Result<Series> {
        let mut series = Series::new(self.workload);
        for run in 1..=self.setup.runs {
            series
                .push(self.peak().await.with_context(|| format!("{}, run {run}", self.workload))?);
        }
        Ok(series)
    }

    /// Offers as much as the machine could take, and counts receipts.
    pub async fn peak(self) -> Result<Figures> {
        let limit = self.workload.limit(self.setup)?;
        let mut stage = self.start().await?;
        let offer = self.workload.pressing(self.setup, limit.per_second)?;
        let (mut figures, outcome) = stage.offer(&offer).await?;
        // Above the peak the time since a request was due only grows with the run.
        figures.p50_ms = outcome.since_sent.percentile_ms(50.0);
        figures.p99_ms = outcome.since_sent.percentile_ms(99.0);
        figures.limit = self.wan.is_none().then_some(limit);
        if self.catch_up {
            figures.restart_seconds = Some(stage.restart().await?.as_secs_f64());
            let observer = self.setup.validators();
            figures.catch_up = Some(catch_up::measure(&mut stage.network, observer).await?);
        }
        stage.stop().await?;
        Ok(figures)
    }

    pub async fn start(self) -> Result<Stage<'a>> {
        let (data, validators) = (self.setup.fresh_dir()?, self.setup.validators());
        let mut testnet = self.workload.testnet(self.setup);
        testnet.observers = self.catch_up.into();
        let mut network = match self.wan {
            Some(wan) => wan.localnet(&self.setup.binary()?, data.path(), testnet)?,
            None => Localnet::create(&self.setup.binary()?, data.path(), testnet)?,
        };
        (0..validators).try_for_each(|node| network.start(node))?;
        network.wait_ready(PATIENCE).await?;
        let idle_rss_mib = largest_rss_mib(&network);
        let mut stage =
            Stage { trial: self, network, serving: validators, payers: None, idle_rss_mib, data };
        if let Some(signers) = self.workload.signers(self.setup) {
            let client = Client::new((0..validators).map(|node| stage.network.url(node)))?;
            let payers = Payers::fund(self.setup, signers, stage.data.path(), &client).await;
            stage.network.check_running()?;
            let payers = stage.payers.insert(payers?);
            if !self.setup.cold {
                let once_each = Offer::as_fast_as_taken(signers);
                offer::run(&once_each, &[client], payers.sign(&once_each).await).await?;
            }
        }
        Ok(stage)
    }
}

impl Stage<'_> {
    /// The funded accounts.
    pub fn accounts(&self) -> Vec<PublicKey> {
        self.payers.iter().flat_map(|payers| payers.ids.iter().copied()).collect()
    }

    pub async fn offer(&mut self, offer: &Offer) -> Result<(Figures, Outcome)> {
        let (figures, outcome, ()) = self.offer_while(offer, async |_| Ok(())).await?;
        Ok((figures, outcome))
    }

    /// Makes `offer`, and runs `meanwhile` from the moment that the clock starts.
    pub async fn offer_while<T>(
        &mut self,
        offer: &Offer,
        meanwhile: impl AsyncFnOnce(&mut Localnet) -> Result<T>,
    ) -> Result<(Figures, Outcome, T)> {
        let measured = self.measure(offer, meanwhile).await;
        // A node's death explains whatever else went wrong.
        self.network.check_running()?;
        measured
    }

    async fn measure<T>(
        &mut self,
        offer: &Offer,
        meanwhile: impl AsyncFnOnce(&mut Localnet) -> Result<T>,
    ) -> Result<(Figures, Outcome, T)> {
        let Trial { setup, workload, .. } = self.trial;
        let supply = match &self.payers {
            Some(payers) => payers.sign(offer).await,
            None => Supply::records(workload.record_bytes(setup), offer.batch),
        };
        let clients: Vec<_> =
            (0..self.serving).map(|node| self.network.client(node).clone()).collect();
        let first_height = clients[0].status().await?.height + 1;
        let (counts_before, before) = (Metrics::of(&clients).await?, self.usage()?);
        let client_cpu = cpu_time(std::process::id());
        let (outcome, aside) =
            tokio::try_join!(offer::run(offer, &clients, supply), meanwhile(&mut self.network))?;
        let client_cpu = client_cpu.zip(cpu_time(std::process::id()));
        ensure!(outcome.committed > 0, "no transaction got a receipt");

        self.network.agreed_hash(outcome.height, PATIENCE).await?;
        let (after, counts) = (self.usage()?, Metrics::of(&clients).await?);
        audit::check(&clients, first_height..=outcome.height, &outcome.counted).await?;

        // The clock runs until the last receipt, so the ramps at both ends count against us.
        let seconds = outcome.elapsed.as_secs_f64();
        let growth = |name| counts.growth(&counts_before, name);
        let (transactions, nodes) = (outcome.committed as f64, self.serving as f64);
        let blocks = growth("quorate_blocks_committed_total")? / nodes;
        let checks = growth("quorate_transactions_authenticated_total")? / nodes;
        let finality_seconds = growth("quorate_own_blocks_finality_seconds_total")?;
        let sent = match setup.validators() {
            1 => 0.0,
            _ => growth(r#"quorate_net_bytes_total{flow="sent"}"#)?,
        };
        let figures = Figures {
            transactions_per_second: transactions / seconds,
            blocks_per_second: blocks / seconds,
            p50_ms: outcome.since_due.percentile_ms(50.0),
            p99_ms: outcome.since_due.percentile_ms(99.0),
            finality_ms: finality_seconds / growth("quorate_own_blocks_total")? * 1e3,
            syncs_per_block: Some(growth("quorate_log_syncs_total")? / nodes / blocks),
            sent_per_transaction: sent / transactions,
            sent_per_payload_byte: sent / outcome.bytes as f64,
            checks_per_transaction: self.payers.as_ref().map(|_| checks / transactions),
            costs: after.costs_since(&before, transactions),
            client_cpu_micros: client_cpu
                .map(|(from, to)| (to - from).as_micros() as f64 / transactions),
            idle_rss_mib: self.idle_rss_mib,
            view_changes: Some(growth("quorate_view_changes_total")?),
            refused: Some(outcome.refused as f64),
            unconfirmed: Some((outcome.sent - outcome.committed - outcome.refused) as f64),
            ..Figures::default()
        };
        Ok((figures, outcome, aside))
    }

    fn usage(&self) -> Result<Usage> {
        let process = |node| Some((self.network.pid(node)?, self.network.home(node)));
        let processes: Option<Vec<_>> = (0..self.serving).map(process).collect();
        Ok(Usage::of(&processes.context("a validator is not running")?))
    }

    /// How long a validator takes to be ready again after SIGKILL.
    async fn restart(&mut self) -> Result<Duration> {
        self.network.kill(0);
        let start = Instant::now();
        self.network.start(0)?;
        self.network.wait_ready(PATIENCE).await?;
        Ok(start.elapsed())
    }

    pub async fn stop(mut self) -> Result<()> {
        self.network.stop_all().await
    }
}
