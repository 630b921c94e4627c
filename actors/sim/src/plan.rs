//! What a run is made of, and how a seed chooses that.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quorate_actors::replace::{Replace, Replacements};
use quorate_actors::snapshot::SnapshotSettings;
use quorate_actors::{Limits, Settings};
use quorate_core::Chain;
use quorate_core_sim::dice::Dice;
use quorate_core_sim::keys::NodeId;

use crate::{HostId, Millis, Program, Quality, Tactic};

/// Who holds a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One honest node.
    Honest,
    /// One honest node, whose disk may be wiped.
    Forgetful,
    /// The adversary, with a real node behind its filter.
    Byzantine,
    /// Two honest nodes. The second one's machine comes after all others.
    Twins,
}

/// Makes a transaction for a replaced application, from the chain, a number that is new each time,
/// and an expiry.
pub type Workload = fn(&Chain, u64, u64) -> Bytes;

/// A network at its start.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Decides all that is left to chance.
    pub seed: u64,
    /// One for each key.
    pub roles: Vec<Role>,
    /// How many of the first keys are validators. The others observe until they join.
    pub validators: usize,
    /// The application removes no validator from a set this small.
    pub smallest_set: usize,
    /// The capacity of each lane, in bytes.
    pub lane_capacities: Vec<u64>,
    /// The chain's limits.
    pub limits: Limits,
    /// Every node's settings.
    pub settings: Settings,
    /// Every node's choices about snapshots. By default none are made.
    pub snapshots: SnapshotSettings,
    /// Every link's quality.
    pub quality: Quality,
    /// What the nodes run in place of the simulator's own application.
    pub program: Option<Arc<dyn Program>>,
    /// The parts that are not stock. The calls of [`Replace`] set them.
    pub parts: Replacements,
    /// The keys whose nodes have those parts, if not all do.
    pub parts_on: Option<Vec<NodeId>>,
    /// Whether those parts break their duties on purpose. Their nodes still count as honest, but
    /// may then fail and misinform clients, and a random run demands no progress.
    pub parts_lie: bool,
    /// Where [`World::transaction`](crate::World::transaction), and so a random run, gets its
    /// transactions if the application is replaced.
    pub workload: Option<Workload>,
}

impl Replace for Setup {
    fn replacements(&mut self) -> &mut Replacements {
        &mut self.parts
    }
}

impl Setup {
    /// Honest nodes with the default settings, on a LAN.
    pub fn new(validators: usize, observers: usize) -> Self {
        Self {
            seed: 0,
            roles: vec![Role::Honest; validators + observers],
            validators,
            smallest_set: 1,
            lane_capacities: vec![u64::MAX],
            limits: Limits::default(),
            settings: Settings::default(),
            snapshots: SnapshotSettings { interval: None, ..SnapshotSettings::default() },
            quality: Quality::LAN,
            program: None,
            parts: Replacements::default(),
            parts_on: None,
            parts_lie: false,
            workload: None,
        }
    }

    pub(crate) fn parts_of(&self, node: NodeId) -> Replacements {
        let has_them = self.parts_on.as_ref().is_none_or(|nodes| nodes.contains(&node));
        if has_them { self.parts.clone() } else { Replacements::default() }
    }

    /// Whether the chain's transactions are the simulator's own, which the checker can read.
    pub(crate) fn runs_tally(&self) -> bool {
        let replaced = |node| self.parts_of(node).has_application();
        self.program.is_none() && !self.keys_with(|_| true).all(replaced)
    }

    pub(crate) fn founders(&self) -> Vec<NodeId> {
        (0..self.validators as NodeId).collect()
    }

    pub(crate) fn keys_with(&self, wanted: impl Fn(Role) -> bool) -> impl Iterator<Item = NodeId> {
        (0..).zip(&self.roles).filter(move |(_, role)| wanted(**role)).map(|(key, _)| key)
    }

    pub(crate) fn corrupt(&self) -> BTreeSet<NodeId> {
        self.keys_with(|role| matches!(role, Role::Byzantine | Role::Twins)).collect()
    }

    /// Each machine's key.
    pub(crate) fn hosts(&self) -> Vec<NodeId> {
        self.keys_with(|_| true).chain(self.keys_with(|role| role == Role::Twins)).collect()
    }
}

/// Something that a random run does now and then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Partition,
    OneWayCuts,
    BadLinks,
    Isolation,
    Reconnection,
    Kill,
    Crash,
    CrashMidWrite,
    Stop,
    PowerCut,
    Wipe,
    FullDisk,
    SlowDisk,
    Pause,
    Skew,
    DivisiveTransaction,
}

impl Fault {
    const ALL: [Self; 16] = [
        Self::Partition,
        Self::OneWayCuts,
        Self::BadLinks,
        Self::Isolation,
        Self::Reconnection,
        Self::Kill,
        Self::Crash,
        Self::CrashMidWrite,
        Self::Stop,
        Self::PowerCut,
        Self::Wipe,
        Self::FullDisk,
        Self::SlowDisk,
        Self::Pause,
        Self::Skew,
        Self::DivisiveTransaction,
    ];
}

/// A random run. Each leaves out some faults and tactics, so that the others go deep.
#[derive(Clone, Debug)]
pub struct Plan {
    pub setup: Setup,
    pub faults: Vec<Fault>,
    pub tactics: Vec<Tactic>,
    /// Frames in 100 that each tactic is used on.
    pub tactic_rate: u64,
    /// The run has this many steps before it heals. Clients act in each.
    pub steps: u64,
    pub longest_step: Millis,
    /// Steps in 100 with a fault.
    pub fault_rate: u64,
    /// Steps in 100 that change the validator set.
    pub set_change_rate: u64,
    pub hiccup: Millis,
    /// The machines that prune, and drop the bodies of lane 0.
    pub pruning: Vec<HostId>,
}

fn some_of<T: Copy>(all: &[T], dice: &mut Dice) -> Vec<T> {
    let share = dice.pick(&[20, 50, 100]);
    all.iter().copied().filter(|_| dice.percent(share)).collect()
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Dice::new(!seed);
        let validators = match seed {
            _ if seed % 2500 == 1999 => 100,
            _ if seed % 500 == 99 => 31,
            _ if dice.percent(55) => 4,
            _ => dice.pick(&[1, 2, 2, 3, 3, 5, 5, 6, 7, 7, 8, 9, 10]),
        };
        let mut setup = Setup { seed, ..Setup::new(validators, dice.pick(&[0, 0, 1, 2])) };
        // A third of 100 validators make more frames than a run can afford.
        let most_faulty = if validators == 100 { 2 } else { (validators - 1) / 3 };
        let faulty = if dice.percent(70) { most_faulty } else { 0 };
        for role in &mut setup.roles[..faulty] {
            *role = dice.pick(&[Role::Byzantine, Role::Byzantine, Role::Twins, Role::Forgetful]);
        }
        dice.shuffle(&mut setup.roles[..validators]);
        // A set of one would commit a divisive transaction, and its observers would diverge.
        setup.smallest_set = (3 * faulty + 1).max(validators.min(2));
        setup.limits = Limits {
            max_transaction_bytes: 1024,
            max_block_bytes: dice.pick(&[2048, 1 << 20]),
            max_block_transactions: dice.pick(&[3, 20, 1000]),
            max_lifetime_ms: 600_000,
            max_clock_drift_ms: 2000,
            collectors: dice.pick(&[0, 1, 2]),
            collectors_from_validators: dice.pick(&[2, 4, 16]),
        };
        setup.settings = Settings {
            view_timeout: Duration::from_millis(dice.pick(&[100, 300, 1000])),
            max_view_timeout: Duration::from_secs(4),
            min_block_time: Duration::from_millis(dice.pick(&[0, 0, 0, 40])),
            heartbeat: dice.percent(10).then_some(Duration::from_millis(700)),
            mempool_transactions: dice.pick(&[10 * validators, 100_000, 100_000]),
            ..Settings::default()
        };
        if dice.percent(30) {
            setup.lane_capacities =
                (0..dice.within(1..=4)).map(|_| dice.pick(&[300, 2000, u64::MAX])).collect();
        }
        let latency = dice.pick(&[1, 1, 5, 40]);
        setup.quality = Quality { latency, jitter: dice.pick(&[0, 3, 30]), ..Quality::LAN };
        let mut pruning = Vec::new();
        if seed % 8 == 3 && validators <= 10 {
            setup.snapshots.interval = Some(Duration::from_millis(dice.pick(&[100, 1000])));
            let share = dice.pick(&[50, 100]);
            pruning.extend((0..setup.hosts().len()).filter(|_| dice.percent(share)));
        }
        Self {
            pruning,
            faults: some_of(&Fault::ALL, dice),
            tactics: some_of(&Tactic::ALL, dice),
            tactic_rate: dice.pick(&[10, 50, 100]),
            steps: if validators > 10 { 12 } else { dice.within(20..=80) },
            longest_step: dice.pick(&[20, 100, 300]),
            fault_rate: dice.pick(&[5, 15, 30]),
            set_change_rate: dice.pick(&[0, 4, 20]),
            hiccup: dice.pick(&[0, 2, 20]),
            setup,
        }
    }
}
