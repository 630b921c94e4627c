//! What must hold in every run. Nothing here calls a rule of the product: quorums, conflicts and
//! lifetimes are worked out anew from what the nodes sign, write and answer.

mod chain;
mod clients;
mod signatures;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use chain::Committed;
use quorate_core::{Digest, Height};
use quorate_core_sim::keys::NodeId;
use signatures::EpochRecord;

use crate::program::Cast;
use crate::report::Promise;
use crate::transaction::is_genuine;
use crate::{HostId, Setup};

/// A promise that a run can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// One value per height, among commits and all certificates that could be assembled.
    Agreement,
    /// An honest key signs nothing that conflicts, and is never accused.
    Conflict,
    /// Nothing is signed or saved ahead of the sync that it depends on, and nothing synced is lost.
    Durability,
    /// A transaction runs at most once, and only if it is genuine and within its lifetime.
    Transactions,
    /// All nodes compute the certified state root.
    StateRoot,
    /// What a client is told is true.
    Answers,
    /// No node fails without an injected cause, or refuses an honest node's message.
    Health,
    /// A killed node touches neither its disk nor the network.
    TrueCrash,
    /// Once the faults end, transactions commit on every node.
    Progress,
    /// After that, pools drain and the chain stops.
    Rest,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Which.
    pub check: Check,
    /// How.
    pub detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.check, self.detail)
    }
}

pub type Verdict = Result<(), Failure>;

macro_rules! demand {
    ($holds:expr, $check:ident, $($detail:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Failure { check: $crate::Check::$check, detail: format!($($detail)+) });
        }
    };
}
pub(crate) use demand;

/// What a machine's log has been given.
#[derive(Clone, Copy, Default)]
struct Logged {
    promise: Promise,
    height: Height,
}

#[derive(Clone, Copy, Default)]
struct LogRecord {
    written: Logged,
    synced: Logged,
}

/// It is told only of honest nodes.
pub struct Checker {
    cast: Arc<Cast>,
    runs_tally: bool,
    max_lifetime_ms: u64,
    lane_capacities: Vec<u64>,
    /// Keys that the adversary can sign anything with.
    pub corrupt: BTreeSet<NodeId>,
    epochs: Vec<EpochRecord>,
    /// The value of each height for which a commit certificate could be assembled.
    decided: BTreeMap<Height, Digest>,
    chain: Vec<Committed>,
    /// The height at which each transaction ran.
    ran: BTreeMap<Digest, Height>,
    /// Transactions that a client was told will never run.
    expired: BTreeSet<Digest>,
    /// The highest block that any node has applied, and so shown to its clients.
    pub acknowledged: Height,
    logs: Vec<LogRecord>,
}

impl Checker {
    pub fn new(setup: &Setup, cast: Arc<Cast>) -> Self {
        Self {
            cast,
            runs_tally: setup.runs_tally(),
            max_lifetime_ms: setup.limits.max_lifetime_ms,
            lane_capacities: setup.lane_capacities.clone(),
            corrupt: setup.corrupt(),
            epochs: vec![EpochRecord::new(setup.founders())],
            decided: BTreeMap::new(),
            chain: Vec::new(),
            ran: BTreeMap::new(),
            expired: BTreeSet::new(),
            acknowledged: 0,
            logs: vec![LogRecord::default(); setup.hosts().len()],
        }
    }

    /// Another application's transactions are all taken for genuine.
    fn is_genuine(&self, transaction: &[u8]) -> bool {
        !self.runs_tally || is_genuine(transaction)
    }

    pub fn epochs_ended(&self) -> u64 {
        self.epochs.len() as u64 - 1
    }

    pub fn promised(&mut self, host: HostId, promise: Promise) {
        self.logs[host].written.promise = promise;
    }

    pub fn synced(&mut self, host: HostId) {
        self.logs[host].synced = self.logs[host].written;
    }

    pub fn wiped(&mut self, host: HostId) {
        self.logs[host] = LogRecord::default();
    }

    pub fn started(&mut self, host: HostId, promise: Promise, height: Height) -> Verdict {
        let synced = self.logs[host].synced;
        let kept = height >= synced.height && promise.high >= synced.promise.high;
        demand!(kept, Durability, "{host} starts at height {height} without what it had synced");
        let found = Logged { promise, height };
        self.logs[host] = LogRecord { written: found, synced: found };
        Ok(())
    }

    pub fn durable(&self, host: HostId, height: Height) -> Verdict {
        let synced = self.logs[host].synced.height;
        demand!(height <= synced, Durability, "{host} calls {height} durable, and synced {synced}");
        Ok(())
    }
}
