//! A network of devices. It fails the test if one signs twice, or refuses an honest frame.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use quorate_core_sim::dice::Dice;
use quorate_device::*;
use quorate_device_demo::watch::Watch;

use crate::application::{Chain, Journal, PLAIN};
use crate::parts::{Board, Disk, Flash, Key, Outbox, Time, key};

pub const CAPACITY: usize = 7;
pub const LIMITS: Limits = Limits { payload_bytes: 24, state_bytes: 32 };
pub const TIMING: Timing = Timing {
    view_timeout: Duration::from_millis(300),
    max_view_timeout: Duration::from_secs(3),
    min_block_time: Duration::ZERO,
    heartbeat: None,
};
const STEP_MS: u64 = 10;

pub type Running = Validator<Board, CAPACITY>;

pub struct Node {
    pub flash: Flash,
    /// Whether its store and key work in the background.
    pub background: bool,
    /// Whether it hears and is heard.
    pub connected: bool,
    pub validator: Option<Box<Running>>,
    outbox: Outbox,
    watch: Watch,
}

pub struct World {
    pub seed: u64,
    pub dice: Dice,
    pub nodes: Vec<Node>,
    pub chain: Chain,
    pub skips: Rc<Cell<usize>>,
    pub time: Time,
    /// In percent.
    pub loss: u64,
    pub max_delay_ms: u64,
    /// How often a write was torn.
    pub torn: usize,
    /// Every frame that was sent, with its sender.
    pub sent: Vec<(usize, Vec<u8>)>,
    validators: usize,
    /// By time of arrival, place in `sent` and receiver: the sender.
    in_flight: BTreeMap<(u64, usize, usize), usize>,
    next_number: u8,
}

pub fn genesis(validators: usize) -> Genesis<CAPACITY> {
    Genesis {
        chain_id: "test".parse().unwrap(),
        validators: ValidatorSet::new((0..validators).map(key)).unwrap(),
        limits: LIMITS,
        max_clock_drift_ms: 0,
    }
}

impl World {
    pub fn new(validators: usize) -> Self {
        let mut world = Self::unpowered(0, validators, validators);
        (0..validators).for_each(|node| world.boot(node));
        world.run_for(100);
        world
    }

    /// The `nodes` past the `validators` are observers.
    pub fn unpowered(seed: u64, validators: usize, nodes: usize) -> Self {
        let node = |_| Node {
            flash: Flash::blank(if seed.is_multiple_of(4) { 6 } else { 3 }),
            background: false,
            connected: true,
            validator: None,
            outbox: Outbox::default(),
            watch: Watch::default(),
        };
        let world = Self {
            seed,
            dice: Dice::new(seed),
            nodes: (0..nodes).map(node).collect(),
            chain: Chain::default(),
            skips: Rc::default(),
            time: Time::default(),
            loss: 0,
            max_delay_ms: 0,
            torn: 0,
            sent: Vec::new(),
            validators,
            in_flight: BTreeMap::new(),
            next_number: 0,
        };
        (0..nodes).for_each(|node| world.assemble(node).initialise().unwrap());
        world
    }

    pub fn parts(&self, node: usize) -> Parts<Board> {
        let Node { flash, background, outbox, .. } = &self.nodes[node];
        Parts {
            key: Key { node, background: background.then(Default::default) },
            transport: outbox.clone(),
            clock: self.time.clone(),
            store: Disk { store: flash.boot(), waiting: background.then(Default::default) },
            application: Journal {
                node,
                chain: self.chain.clone(),
                skips: self.skips.clone(),
                ..Journal::default()
            },
            buffer: vec![0xaa; LIMITS.buffer_bytes(self.validators)],
        }
    }

    pub fn assemble(&self, node: usize) -> Box<Running> {
        Box::new(Validator::new(genesis(self.validators), TIMING, self.parts(node)))
    }

    /// Resets the node, if it is running.
    pub fn boot(&mut self, node: usize) {
        self.nodes[node].validator = Some(self.assemble(node));
        self.call(node, Running::start);
    }

    pub fn cut_power(&mut self, node: usize) {
        self.nodes[node].validator = None;
    }

    pub fn validator(&mut self, node: usize) -> &mut Running {
        self.nodes[node].validator.as_mut().unwrap()
    }

    pub fn journal(&self, node: usize) -> &Journal {
        &self.nodes[node].validator.as_ref().unwrap().parts().application
    }

    pub fn status(&self, node: usize) -> Status {
        self.nodes[node].validator.as_ref().unwrap().status().unwrap()
    }

    /// Calls a node that has power. One whose flash fails has lost it.
    pub fn call<T>(
        &mut self,
        node: usize,
        call: impl FnOnce(&mut Running) -> Result<T, Error<<Disk as Store>::Error>>,
    ) -> Option<T> {
        let outcome = call(self.nodes[node].validator.as_mut()?);
        for (to, frame) in self.nodes[node].outbox.0.take() {
            self.post(node, to, frame);
        }
        if let Err(error) = &outcome {
            assert!(matches!(error, Error::Store(FlashError::Flash(_))), "{error}");
            self.torn += 1;
            self.cut_power(node);
        }
        outcome.ok()
    }

    fn post(&mut self, from: usize, to: To, frame: Vec<u8>) {
        assert!(frame.len() <= LIMITS.frame_bytes(self.validators));
        let noted = self.nodes[from].watch.note::<CAPACITY>((from, self.validators), &frame);
        noted.unwrap_or_else(|offence| panic!("seed {}: {offence}", self.seed));
        for node in (0..self.nodes.len()).filter(|node| *node != from) {
            if (to == To::Everyone || to == To::Peer(key(node))) && !self.dice.percent(self.loss) {
                let arrival = self.time.0.get() + self.dice.within(0..=self.max_delay_ms);
                self.in_flight.insert((arrival, self.sent.len(), node), from);
            }
        }
        self.sent.push((from, frame));
    }

    pub fn step(&mut self) {
        let now = self.time.0.get() + STEP_MS;
        self.time.0.set(now);
        let later = self.in_flight.split_off(&(now, 0, 0));
        for ((_, nth, to), from) in std::mem::replace(&mut self.in_flight, later) {
            if self.nodes[from].connected && self.nodes[to].connected {
                let frame = self.sent[nth].1.clone();
                let verdict = self.call(to, |validator| validator.receive(key(from), &frame));
                assert_eq!(verdict.unwrap_or(Ok(())), Ok(()), "seed {}", self.seed);
            }
        }
        for node in 0..self.nodes.len() {
            let (flushes, signs) = (self.dice.percent(70), self.dice.percent(70));
            self.call(node, |validator| {
                let due = validator.deadline().is_some_and(|due| due.as_millis() <= now.into());
                let Parts { store, key, .. } = validator.parts_mut();
                let flushed = flushes && store.flush_one().map_err(Error::Store)?;
                let signed = signs && key.finish();
                if due || flushed || signed { validator.poll() } else { Ok(()) }
            });
        }
    }

    pub fn run_for(&mut self, ms: u64) {
        (0..ms / STEP_MS).for_each(|_| self.step());
    }

    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        for _ in 0..60_000 / STEP_MS {
            if done(self) {
                return;
            }
            self.step();
        }
        let statuses = self.nodes.iter().map(|node| node.validator.as_ref()?.status());
        panic!("seed {} is stuck: {:#?}", self.seed, statuses.collect::<Vec<_>>());
    }

    /// Offers `node` a new transaction of any length, and returns its number if it was taken.
    pub fn submit(&mut self, node: usize, kind: u8) -> Option<u8> {
        let mut transaction = vec![self.next_number, kind];
        transaction.resize(self.dice.pick(&[2, 2, 6, 22]), 0xc0);
        self.nodes[node].validator.as_ref()?;
        let verdict = self.call(node, |validator| validator.submit(&transaction));
        // If the power failed meanwhile, it may have been taken.
        self.next_number += u8::from(verdict.is_none_or(|verdict| verdict.is_ok()));
        verdict?.ok().map(|()| transaction[0])
    }

    /// Whether `number` has run on every node that has power and is connected.
    pub fn all_have_run(&self, number: u8) -> bool {
        let connected = self.nodes.iter().filter(|node| node.connected);
        connected.flat_map(|node| &node.validator).all(|it| it.state().has_run(number))
    }

    /// Commits that many blocks through `node`.
    #[track_caller]
    pub fn commit(&mut self, node: usize, blocks: usize) {
        for _ in 0..blocks {
            let number = self.submit(node, PLAIN).unwrap();
            self.run_until(|world| world.all_have_run(number));
        }
    }
}
