//! Opens the store and the application, stock or replaced.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use quorate_actors::Fatal;
use quorate_actors::log::{Log, Retention};
use quorate_actors::replace::{ApplicationSeat, Installed, OpenStore, Replacements};
use quorate_actors::snapshot::{self, Join, Shelf, SnapshotSettings};
use quorate_ledger::{Ledger, LedgerReader, Records};

use crate::backup::keep_earlier_blocks;
use crate::home::{ApplicationKind, Home};
use crate::storage::{FileDisk, Upkeep};

/// The folder of a replaced store, in the data folder.
const STORE_DIR: &str = "store";

/// Refuses to run one application on the chain of another, before anything is opened.
pub(super) fn check_application(home: &Home, parts: &Replacements) -> Result<()> {
    let (chain, runs) = (&home.genesis.chain_id, home.genesis.application);
    match runs {
        ApplicationKind::Custom => ensure!(
            parts.has_application(),
            "{chain} runs a `custom` application, which this program does not have; start the \
             node with the program of that application"
        ),
        _ => ensure!(
            !parts.has_application(),
            "{chain} runs `{runs}`, and this program has its own application; make a genesis \
             with --application custom"
        ),
    }
    Ok(())
}

/// The store, the snapshots, and what prunes the stock log if that is in use.
pub(super) fn open_store(
    home: &Home,
    parts: &Replacements,
) -> Result<(OpenStore, Shelf, Option<Upkeep>)> {
    let (genesis, limits) = (home.genesis.hash(), &home.genesis.limits);
    let settings = home.config.snapshot_settings();
    let open_shelf =
        |settings| Shelf::open(FileDisk::open(home.snapshots_dir())?, genesis, settings);
    let mut stock = None;
    let open_log = || {
        let (mut log, recovered) =
            Log::open_with(FileDisk::open(home.log_dir())?, genesis, home.config.log_options())?;
        let shelf = open_shelf(settings)?;
        keep_earlier_blocks(home, &shelf, log.archive().height())
            .map_err(|cause| Fatal(format!("{cause:#}")))?;
        let recovered = snapshot::rebase_log(&shelf, &mut log, recovered, limits)?;
        let keep_blocks = Some(home.config.storage.keep_blocks).filter(|blocks| *blocks > 0);
        stock = Some((shelf, Retention::new(log.pruner(), keep_blocks, limits.max_lifetime_ms)));
        Ok(OpenStore { archive: log.archive(), storage: Box::new(log), recovered })
    };
    let own_disk = || Ok(Arc::new(FileDisk::open(home.data_dir().join(STORE_DIR))?) as _);
    let (store, keeps_log) = parts.open_store(genesis, own_disk, open_log)?;
    Ok(match stock.filter(|_| keeps_log) {
        Some((shelf, retention)) => (store, shelf, Some(Upkeep::new(home.log_dir(), retention))),
        None => {
            if home.config.storage.keep_blocks > 0 || settings.join == Join::AtFirstStart {
                tracing::warn!("a replaced store is never pruned, nor started from a snapshot");
            }
            (store, open_shelf(SnapshotSettings { join: Join::Never, ..settings })?, None)
        }
    })
}

/// The application, and its reader if it is the ledger.
pub(super) fn open_application(
    home: &Home,
    parts: &Replacements,
    seat: ApplicationSeat<'_>,
) -> Result<(Installed, Option<LedgerReader>)> {
    Ok(match home.genesis.application {
        ApplicationKind::Ledger => {
            let ledger = seat.open(
                || home.genesis.open_ledger(seat.folder),
                |snapshot| Ledger::import(seat.folder, seat.chain, snapshot),
            )?;
            let (admission, reader) = (ledger.admission(), ledger.reader());
            (Installed::new(ledger, admission), Some(reader))
        }
        ApplicationKind::Records => {
            let records = Records::new(&seat.chain.id);
            let admission = records.admission();
            (Installed::new(records, admission), None)
        }
        ApplicationKind::Custom => match parts.open_application(seat)? {
            Some(installed) => (installed, None),
            None => bail!("this program has no application of its own"),
        },
    })
}
