//! Peaks away from the usual sizes, one change at a time.

use anyhow::{Context, Result};
use quorate::home::Mode;

use crate::figures::Figures;
use crate::setup::Setup;
use crate::table::{cell, markdown};
use crate::trial::Trial;
use crate::workload::Workload::{self, Ledger, Ordering};

type Case = (Workload, &'static str, fn(&mut Setup));

const CASES: &[Case] = &[
    (Ordering, "as usual", |_| ()),
    (Ordering, "64 B", |setup| setup.bytes = 64),
    (Ordering, "4 KiB", |setup| setup.bytes = 4 << 10),
    (Ordering, "256 KiB", |setup| setup.bytes = 256 << 10),
    (Ordering, "7 validators", |setup| setup.validators = 7),
    (Ordering, "16 validators", |setup| setup.validators = 16),
    (Ordering, "1 client, singly", |setup| singly(setup, 1)),
    (Ordering, "1,000 clients, singly", |setup| singly(setup, 1000)),
    (Ledger, "as usual", |_| ()),
    (Ledger, "new signers", |setup| setup.cold = true),
    (Ledger, "7 validators", |setup| setup.validators = 7),
    (Ledger, "16 validators", |setup| setup.validators = 16),
    (Ledger, "8 lanes", |setup| setup.lanes = 8),
    (Ledger, "npos", |setup| setup.mode = Mode::Npos),
    (Ledger, "10,000 keys", |setup| setup.accounts = 10_000),
    (Ledger, "1,000,000 keys", |setup| setup.accounts = 1_000_000),
    // Making ten million accounts takes each validator minutes.
    (Ledger, "1 validator", |setup| setup.validators = 1),
    (Ledger, "1 validator, 10,000,000 keys", |setup| {
        (setup.validators, setup.accounts) = (1, 10_000_000)
    }),
    (Ledger, "one hot payee", |setup| setup.hot_account = true),
    (Ledger, "one hot payer", |setup| setup.signers = Some(1)),
    (Ledger, "1 client", |setup| setup.clients = Some(1)),
    (Ledger, "1,000 clients, 32 at a time", |setup| {
        (setup.clients, setup.batch) = (Some(1000), Some(32))
    }),
    (Ledger, "1 client, singly", |setup| singly(setup, 1)),
    (Ledger, "1,000 clients, singly", |setup| singly(setup, 1000)),
];

fn singly(setup: &mut Setup, clients: u16) {
    (setup.single, setup.clients) = (true, Some(clients));
}

#[derive(clap::Args)]
pub struct Wide {
    /// Leave out the cases whose names hold this; repeat it for several.
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Run only the cases whose names hold this.
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
}

impl Wide {
    pub async fn run(&self, usual: &Setup) -> Result<String> {
        let head = ["", "a second", "p50 ms", "p99 ms", "CPU us", "RSS MiB", "views given up"];
        let mut rows = vec![head.map(str::to_owned).into()];
        for (workload, change, apply) in CASES {
            let name = format!("{workload}, {change}");
            if !name.contains(&self.only) || self.skip.iter().any(|text| name.contains(text)) {
                continue;
            }
            eprintln!("== {name}");
            let mut setup = usual.clone();
            apply(&mut setup);
            let series = Trial::on_loopback(&setup, *workload).peaks().await;
            if series.is_err() {
                // The earlier cases took minutes.
                println!("{}", markdown(&rows));
            }
            rows.push(row(&name, series.context(name.clone())?.typical()));
        }
        Ok(markdown(&rows))
    }
}

fn row(name: &str, run: &Figures) -> Vec<String> {
    vec![
        name.to_owned(),
        cell(Some(run.transactions_per_second), 0),
        cell(run.p50_ms, 1),
        cell(run.p99_ms, 1),
        cell(run.costs.cpu_micros, 1),
        cell(run.costs.peak_rss_mib, 0),
        cell(run.view_changes, 0),
    ]
}
