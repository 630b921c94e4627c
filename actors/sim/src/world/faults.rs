//! What can be done to a machine.

use std::sync::atomic::Ordering;

use quorate_actors::log::MemoryDisk;
use quorate_core_sim::dice::Dice;

use super::World;
use crate::checker::{Verdict, demand};
use crate::machine::Speed;
use crate::report::{Life, Reporter};
use crate::{Files, HostId, Millis, Tactic, Thread};

/// The longest that peers take to notice a machine that has lost its power.
const SILENCE: Millis = 3000;

impl World {
    /// Whether the node on `host` has started and not ended.
    pub fn is_running(&self, host: HostId) -> bool {
        self.machines[host].running.is_some()
    }

    /// Starts the node on `host`, unless it is running, and connects it to all others.
    pub fn start(&mut self, host: HostId) {
        self.take_reports();
        if self.is_running(host) {
            return;
        }
        self.note(format_args!("node {host} starts"));
        let (machine, dice) = (&mut self.machines[host], Dice::new(self.dice.bits() as u64));
        machine.lives += 1;
        let reporter =
            Reporter { life: Life { host, number: machine.lives }, queue: self.queue.clone() };
        let verdict = match machine.start(&self.setup, &self.cast, self.dawn, dice, reporter) {
            Ok(_) if !self.is_honest(host) => Ok(()),
            Ok((promise, height)) => self.checker.started(host, promise, height),
            Err(cause) => self.failed(host, cause),
        };
        self.judge(verdict);
        self.hosts().for_each(|peer| self.connect(host, peer));
    }

    /// Kills the node, and takes down its counters.
    pub(super) fn bury(&mut self, host: HostId, silence: Millis) -> Verdict {
        let verdict = self.read_counters(host);
        if let Some(running) = self.machines[host].running.take() {
            running.node.kill();
            running.scheduler.release();
            self.lose_links(host, silence);
        }
        verdict
    }

    pub(crate) fn read_counters(&mut self, host: HostId) -> Verdict {
        let Some(running) = &self.machines[host].running else { return Ok(()) };
        let counters = running.node.counters();
        let refused = counters.messages_refused.get() + counters.frames_undecodable.get();
        for (what, amount) in [
            ("views given up", counters.view_changes.get()),
            ("payloads fetched", counters.payloads_fetched.get()),
            ("payloads rebuilt from chunks", counters.rbc_payloads_rebuilt.get()),
            ("chunks refused", counters.rbc_chunks_refused.get()),
            ("inconsistent codings", counters.rbc_inconsistent_codings.get()),
            ("blocks synced", counters.blocks_synced.get()),
            ("frames refused", refused),
        ] {
            self.count(what, amount);
        }
        let provoked = !self.checker.corrupt.is_empty() || self.setup.parts_lie;
        demand!(refused == 0 || provoked, Health, "{host} refused {refused} honest frames");
        Ok(())
    }

    fn end(&mut self, host: HostId, silence: Millis) {
        self.take_reports();
        let verdict = self.bury(host, silence);
        self.judge(verdict);
    }

    /// Kills the process. What it wrote stays readable, and is still not synced.
    pub fn kill(&mut self, host: HostId) {
        self.note(format_args!("node {host} is killed"));
        self.count("kills", 1);
        self.end(host, SILENCE);
    }

    /// Cuts the machine's power, which keeps, loses or tears each write that was not synced.
    pub fn crash(&mut self, host: HostId) {
        self.note(format_args!("node {host} loses power"));
        self.count("losses of power", 1);
        self.end(host, SILENCE);
        let (files, seed) = (&self.machines[host].files, self.dice.bits());
        for disk in [&files.disk, &files.snapshots, &files.store] {
            disk.crash(seed as u64);
        }
    }

    /// Asks the node to stop cleanly, which takes it a while.
    pub fn stop(&mut self, host: HostId) {
        self.note(format_args!("node {host} is told to stop"));
        self.count("clean stops", 1);
        if let Some(running) = &mut self.machines[host].running
            && !std::mem::replace(&mut running.stopping, true)
        {
            let node = running.node.clone();
            actix::spawn(async move { node.stop().await });
        }
    }

    pub(crate) fn is_stopping(&self, host: HostId) -> bool {
        self.machines[host].running.as_ref().is_some_and(|running| running.stopping)
    }

    /// Kills the node and erases its data folder.
    pub fn wipe(&mut self, host: HostId) {
        self.note(format_args!("node {host} is wiped"));
        self.count("wipes", 1);
        self.end(host, SILENCE);
        self.machines[host].files = Files::empty(&self.setup);
        self.checker.wiped(host);
    }

    /// A copy of the data folder.
    pub fn copy_files(&self, host: HostId) -> Files {
        self.machines[host].files.copy()
    }

    /// Kills the node and puts a copy back. Its key counts among the faulty from now on.
    pub fn restore_files(&mut self, host: HostId, files: Files) {
        self.note(format_args!("node {host} gets an old copy of its files"));
        self.end(host, SILENCE);
        self.machines[host].files = files;
        self.checker.corrupt.insert(self.machines[host].key);
    }

    /// Lets the node vote without its lease from its next start. Its key counts among the faulty.
    pub fn override_lost_lease(&mut self, host: HostId) {
        self.machines[host].override_lost_lease = true;
        self.checker.corrupt.insert(self.machines[host].key);
    }

    /// Lets the node fail with a cause that contains `excuse`.
    pub fn excuse(&mut self, host: HostId, excuse: &'static str) {
        self.machines[host].excuse = Some(excuse);
    }

    /// The disk of the machine's store, to fill or to break.
    pub fn disk(&self, host: HostId) -> &MemoryDisk {
        let machine = &self.machines[host];
        if machine.keeps_log { &machine.files.disk } else { &machine.files.store }
    }

    /// Makes the storage panic at its next sync.
    pub fn plant_storage_panic(&mut self, host: HostId) {
        self.machines[host].storage_panics.store(true, Ordering::Relaxed);
    }

    /// Holds up some of the node's threads.
    pub fn pause(&mut self, host: HostId, threads: &[Thread], time: Millis) {
        self.note(format_args!("node {host} pauses {threads:?} for {time} ms"));
        self.count("pauses", 1);
        if let Some(running) = &self.machines[host].running {
            threads.iter().for_each(|thread| running.scheduler.hold(*thread, time));
        }
    }

    pub(crate) fn change_speed(&mut self, host: HostId, change: impl FnOnce(&mut Speed)) {
        let machine = &mut self.machines[host];
        change(&mut machine.speed);
        machine.running.as_ref().inspect(|running| running.scheduler.set_speed(machine.speed));
    }

    /// Makes each sync that a vote waits for take `time`.
    pub fn slow_disk(&mut self, host: HostId, time: Millis) {
        self.change_speed(host, |speed| speed.sync = time);
    }

    /// Makes each block take `time` to execute.
    pub fn slow_application(&mut self, host: HostId, time: Millis) {
        self.change_speed(host, |speed| speed.costs[Thread::Executor as usize] = time);
    }

    /// Sets how far the machine's clock is ahead of the true time.
    pub fn set_clock(&mut self, host: HostId, offset_ms: i64) {
        self.note(format_args!("node {host} has its clock {offset_ms:+} ms off"));
        self.machines[host].clock_offset_ms.store(offset_ms, Ordering::Relaxed);
    }

    /// Changes what the Byzantine nodes do, and to how many frames in 100.
    pub fn set_tactics(&mut self, tactics: &[Tactic], rate: u64) {
        self.adversary.set_tactics(tactics, rate);
    }
}
