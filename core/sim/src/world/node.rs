//! Drives one host: its timers, and the time that its builds, executions and syncs take.

use std::time::Duration;

use quorate_core::{Digest, Pacer, Timing};

use super::{DAWN_MS, Job, Task, World};
use crate::checker::Verdict;
use crate::dice::Dice;
use crate::host::{Effect, Event, Host};
use crate::keys::NodeId;
use crate::plan::{MS, Plan, Role, Trick};

/// A timer of this rate keeps true time.
const TRUE_RATE: u64 = 16;

pub struct Node<const N: usize> {
    pub host: Host<N>,
    pub role: Role,
    pub skew_ms: i64,
    /// No sync or execution completes before this.
    pub stalled_until: u64,
    /// The nodes whose links it has been told are down.
    pub told_down: u128,
    timing: Timing,
    timer_rate: u64,
    pacer: Pacer<N>,
    starts: u32,
    wake: Option<u64>,
    syncing: bool,
    executing: Vec<Digest>,
}

impl<const N: usize> Node<N> {
    pub fn new(key: NodeId, plan: &Plan, dice: &mut Dice) -> Self {
        let role = plan.role(key);
        let mut timing = plan.timing;
        if role == Role::Byzantine && plan.plays(Trick::EmptyBlocks) {
            timing.heartbeat = Some(Duration::ZERO);
        }
        Self {
            host: Host::new(key, &plan.sets[0]).aggregating(plan.aggregates),
            role,
            skew_ms: 0,
            stalled_until: 0,
            told_down: 0,
            timing,
            timer_rate: dice.within(TRUE_RATE - 2..=TRUE_RATE + 2),
            pacer: Pacer::new(timing),
            starts: 0,
            wake: None,
            syncing: false,
            executing: Vec::new(),
        }
    }

    pub fn is_up(&self) -> bool {
        self.host.replica().is_some()
    }

    /// Whether it is honest, running, and able to follow the chain.
    pub fn is_sound(&self) -> bool {
        self.role.is_honest() && self.host.replica().is_some_and(|r| r.divergence().is_none())
    }

    pub fn height(&self) -> u64 {
        self.host.disk().chain().len() as u64
    }

    pub fn view_timeout(&self) -> u64 {
        self.pacer.view_timeout().as_micros() as u64
    }

    fn timer_clock(&self, now: u64) -> Duration {
        Duration::from_micros(now * self.timer_rate / TRUE_RATE)
    }

    fn begin_process(&mut self) {
        self.starts += 1;
        self.pacer = Pacer::new(self.timing);
        (self.wake, self.syncing, self.told_down) = (None, false, 0);
        self.executing.clear();
    }
}

impl<const N: usize> World<N> {
    pub(super) fn happen(&mut self, index: usize, event: Event<N>) -> Verdict {
        let node = &mut self.nodes[index];
        let starting = matches!(event, Event::Start { .. });
        let dismissed = !node.role.is_honest() && !self.stage.has_adversary();
        if node.is_up() == starting || (starting && dismissed) {
            return Ok(());
        }
        if starting {
            node.begin_process();
        }
        self.counts.events += 1;
        self.trace.event(self.now, index, &event);
        let provoked =
            matches!(event, Event::Message(from, _) if !self.plan.role(from).is_honest());
        let now_ms = (DAWN_MS + self.now / MS).saturating_add_signed(node.skew_ms);
        self.checker.latest_clock_ms = self.checker.latest_clock_ms.max(now_ms);

        if node.role == Role::Forgetful {
            node.host.draw(1);
        }
        let effects = node.host.handle(event, now_ms);
        let exposed = effects.iter().any(super::faults::is_delicate);
        for effect in effects {
            self.trace.effect(self.now, index, &effect);
            self.judge(index, &effect, provoked)?;
            self.carry_out(index, effect);
        }
        if starting {
            self.nodes[index].host.collect_by(self.plan.collectors);
            self.report_link(index, true);
        }
        self.follow_up(index);
        if exposed { self.ambush(index) } else { Ok(()) }
    }

    fn judge(&mut self, index: usize, effect: &Effect<N>, provoked: bool) -> Verdict {
        if !self.nodes[index].role.is_honest() {
            return Ok(());
        }
        let known = self.checker.acknowledged.len() as u64;
        self.checker.observe(&self.nodes[index].host, effect, provoked)?;
        if let Effect::Committed(blocks) = effect {
            for new in blocks.iter().filter(|committed| committed.block.header.height > known) {
                let honest = self.nodes.iter().filter(|node| node.role.is_honest());
                self.checker.durable(new, honest.map(|node| (node.host.id(), node.host.disk())))?;
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, index: usize, effect: Effect<N>) {
        let node = &mut self.nodes[index];
        match effect {
            Effect::Send(to, envelope) => self.send(index, to, envelope),
            Effect::Build(_) => {
                let time = self.local_work();
                self.task(index, time, Task::Build);
            }
            Effect::Fetch(header) => {
                let time = self.latency();
                self.task(index, time, Task::Fetch(Box::new(header)));
            }
            Effect::Pace(pace) => node.pacer.observe(pace, node.timer_clock(self.now)),
            Effect::GaveUp(_) => self.counts.give_ups += 1,
            Effect::Evidence(..) => self.counts.evidence += 1,
            Effect::Diverged(_) => self.counts.divergences += 1,
            Effect::Poisoned(_) => self.counts.poisonings += 1,
            _ => {}
        }
    }

    pub(super) fn task(&mut self, index: usize, time: u64, task: Task) {
        self.after(time, Job::Finish(index, self.nodes[index].starts, task));
    }

    fn local_work(&mut self) -> u64 {
        let longest = if self.stage.is_even() { 1 } else { self.plan.delay };
        self.dice.within(1..=longest)
    }

    /// Schedules what the host now waits for.
    fn follow_up(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let Some(replica) = node.host.replica() else { return };
        let position = (replica.epoch(), replica.status().view);
        let stall = node.stalled_until.saturating_sub(self.now);

        // A halved timeout can have a fraction. Waking before it would raise no alarm, for ever.
        let local = node.pacer.deadline().map(|deadline| deadline.as_nanos().div_ceil(1000) as u64);
        let wake = local.map(|local| (local * TRUE_RATE).div_ceil(node.timer_rate).max(self.now));
        if let Some(wake) = wake.filter(|wake| node.wake.is_none_or(|set| *wake < set)) {
            node.wake = Some(wake);
            self.task(index, wake - self.now, Task::Wake);
        }

        let node = &mut self.nodes[index];
        if let Some(first_write) = node.host.disk().until_next_write().filter(|_| !node.syncing) {
            node.syncing = true;
            let (count, time) = match self.plan.slow_disk {
                Some((key, time)) if key == node.host.id() && !self.stage.is_even() => {
                    (first_write, time)
                }
                _ => (node.host.disk().unsynced(), self.dice.within(1..=self.plan.sync_time)),
            };
            self.task(index, stall + time, Task::Sync(count));
        }

        loop {
            let Node { host, executing, .. } = &mut self.nodes[index];
            let Some((id, header)) = host.executions().find(|(id, _)| !executing.contains(id))
            else {
                break;
            };
            executing.push(id);
            let heavy = header.payload.count > 0 && !self.stage.is_even();
            let time = u64::from(heavy) * self.plan.execution_time + self.local_work();
            self.task(index, stall + time, Task::Execute(id));
        }

        if position > self.front && self.nodes[index].role.is_honest() {
            self.front = position;
            self.counts.views += 1;
            if self.plan.plays(Trick::Propose) {
                self.scheme(position, |adversary, scene| adversary.propose(scene));
            }
        }
    }

    pub(super) fn finish(&mut self, index: usize, start: u32, task: Task) -> Verdict {
        let node = &mut self.nodes[index];
        if start != node.starts || !node.is_up() {
            return Ok(());
        }
        match task {
            Task::Wake if node.wake == Some(self.now) => {
                node.wake = None;
                match node.pacer.poll(node.timer_clock(self.now)) {
                    Some(alarm) => return self.happen(index, Event::Alarm(alarm)),
                    None => self.follow_up(index),
                }
                Ok(())
            }
            Task::Wake => Ok(()),
            Task::Link(peer, up) => self.happen(index, Event::Link(peer, up)),
            Task::Build => {
                let empty = node.role == Role::Byzantine && self.plan.plays(Trick::EmptyBlocks);
                self.happen(index, Event::Build(if empty { 0 } else { self.plan.block_size }))
            }
            Task::Execute(id) => {
                node.executing.retain(|other| *other != id);
                if let Some(block) = node.host.preview(&id).filter(|_| node.role.is_honest()) {
                    self.checker.executed(&node.host, block)?;
                }
                self.happen(index, Event::Execute(id))
            }
            Task::Sync(count) => {
                node.syncing = false;
                self.happen(index, Event::Sync(count))
            }
            Task::Fetch(header) => self.fetch(index, header),
        }
    }
}
