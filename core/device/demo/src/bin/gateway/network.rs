//! Carries frames between the device and its peers, and checks all that the device signs.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use quorate_device::quorate_core::{Message, Phase, Statement, Subject, codec};
use quorate_device::{Application, Digest, Ed25519, Height, PublicKey, Scheme, Standing, To, View};
use quorate_device_demo::factory::{self, LIMITS, STORE_AT, Settings};
use quorate_device_demo::meters::{Meters, Reading};
use quorate_device_demo::serial::{DONE, EVERYONE, GATEWAY, Report};
use quorate_device_demo::watch::{self, Watch};

use crate::emulator::Emulator;
use crate::peer::{self, Peer, SharedClock};
use crate::{CAPACITY, Outcome};

const DEVICE: usize = 0;
/// The size of the board's external memory.
const MEMORY_BYTES: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(300);
/// Each time that the device has been idle for a tick, the peers' clock advances by a step.
const TICK: Duration = Duration::from_millis(5);
const STEP: Duration = Duration::from_millis(25);

/// A test of the lease.
#[derive(Clone, Copy, PartialEq)]
enum Trap {
    Idle,
    /// The power is cut at the device's next prepare vote, which no peer receives.
    Set,
    /// In this view, the device is shown another block than the one that it voted for.
    Sprung(View),
}

pub struct Network {
    command: [String; 2],
    memory: PathBuf,
    keys: Vec<Ed25519>,
    /// By position. The one in the device's place only made its store, and never runs.
    peers: Vec<Box<Peer>>,
    clock: SharedClock,
    step: Duration,
    device: Option<Emulator>,
    report: Option<Report>,
    most_ram: u32,
    watch: Watch,
    trap: Trap,
    rivals_shown: usize,
    readings: u32,
}

impl Network {
    /// The peers are running, and the device is off.
    pub fn new(command: [&str; 2], validators: usize, still_clock: bool) -> Outcome<Self> {
        let seeds: Vec<_> = (1..=validators as u8).map(|nth| [nth; 32]).collect();
        let keys: Vec<_> = seeds.iter().copied().filter_map(Ed25519::from_seed).collect();
        let settings = |seed: &[u8; 32]| {
            let validators = keys.iter().map(Scheme::public_key).collect();
            Settings { seed: *seed, validators, still_clock }
        };
        let clock = SharedClock::default();
        let peers = seeds.iter().map(|seed| peer::initialised(&settings(seed), &clock));
        let mut peers = peers.collect::<Outcome<Vec<_>>>()?;
        peers[1..].iter_mut().try_for_each(|peer| peer.start())?;

        let mut image = vec![0xff; STORE_AT];
        codec::encode_into(&(factory::VERSION, settings(&seeds[DEVICE])), &mut image)?;
        image.extend(&peers[DEVICE].parts().store.flash().cells);
        let memory = std::env::temp_dir().join(format!("quorate-device-{}", std::process::id()));
        let mut file = File::create_new(&memory)?;
        file.write_all(&image)?;
        file.set_len(MEMORY_BYTES)?;
        Ok(Self {
            command: command.map(String::from),
            memory,
            keys,
            peers,
            clock,
            step: if still_clock { Duration::ZERO } else { STEP },
            device: None,
            report: None,
            most_ram: 0,
            watch: Watch::default(),
            trap: Trap::Idle,
            rivals_shown: 0,
            readings: 0,
        })
    }

    /// The device's last report since it booted.
    pub fn report(&self) -> Outcome<Report> {
        Ok(self.report.ok_or("the device has not reported")?)
    }

    pub fn most_ram(&self) -> u32 {
        self.most_ram
    }

    pub fn rivals_shown(&self) -> usize {
        self.rivals_shown
    }

    /// The height of validator 1, which always runs.
    pub fn height(&self) -> Height {
        self.peers[1].status().map_or(0, |status| status.height)
    }

    fn key(&self, position: usize) -> PublicKey {
        self.keys[position].public_key()
    }

    fn report_link(&mut self, position: usize, up: bool) -> Outcome {
        let key = self.key(position);
        let others = self.peers.iter_mut().enumerate().filter(|(other, _)| *other != position);
        Ok(others.into_iter().try_for_each(|(_, peer)| peer.link(key, up))?)
    }

    pub fn set_running(&mut self, position: usize, running: bool) -> Outcome {
        if running {
            self.peers[position].start()?;
        } else {
            self.peers[position].stop()?;
        }
        self.report_link(position, running)?;
        // Otherwise each of the device's turns to lead would cost a timeout.
        self.report_link(DEVICE, self.device.is_some())
    }

    /// Boots the device, and waits until it votes.
    pub fn power_on(&mut self) -> Outcome {
        self.device = Some(Emulator::boot(&self.command, &self.memory)?);
        self.run_until("the device boots", |network| network.report.is_some())?;
        self.report_link(DEVICE, true)?;
        let votes =
            |network: &Self| network.report.is_some_and(|it| it.standing == Standing::Voting);
        self.run_until("the device votes", votes)
    }

    pub fn cut_power(&mut self) {
        (self.device, self.report) = (None, None);
    }

    /// Returns the view of that vote.
    pub fn cut_power_at_prepare_vote(&mut self) -> Outcome<View> {
        (self.trap, self.rivals_shown) = (Trap::Set, 0);
        loop {
            self.commit(1)?;
            if let Trap::Sprung(view) = self.trap {
                return Ok(view);
            }
        }
    }

    /// Every other reading goes in at the device.
    pub fn submit(&mut self) -> Outcome {
        self.readings += 1;
        let reading = Reading { meter: 0, number: self.readings, amount: 7 }.encode();
        match self.device.as_mut().filter(|_| self.readings.is_multiple_of(2)) {
            Some(device) => device.send(GATEWAY, &reading),
            None => self.peers[1].submit(&reading)??,
        }
        Ok(())
    }

    /// Commits that many readings, one at a time, and sees that the device has the same state.
    pub fn commit(&mut self, readings: usize) -> Outcome {
        for _ in 0..readings {
            self.submit()?;
            let was_on = self.device.is_some();
            self.run_until("a reading commits", |network| {
                let state = network.peers[1].state();
                let mut saved = [0; LIMITS.state_bytes as usize];
                Meters::default().save(state, &mut saved);
                let agrees = network.report.is_none_or(|it| it.state_root == Digest::of(&saved));
                (state[0].number == network.readings && agrees)
                    || network.device.is_some() != was_on
            })?;
        }
        Ok(())
    }

    pub fn run_for(&mut self, time: Duration) -> Outcome {
        let end = self.clock.0.get() + time;
        self.run_until("time passes", |network| network.clock.0.get() >= end)
    }

    fn run_until(&mut self, what: &str, done: impl Fn(&Self) -> bool) -> Outcome {
        let end = Instant::now() + PATIENCE;
        while !done(self) {
            if Instant::now() > end {
                let (peer, device) = (self.peers[1].status(), self.report);
                return Err(format!("waited in vain until {what}: {peer:?}, {device:?}").into());
            }
            self.run_peers()?;
            if let Some(device) = &mut self.device {
                if let Some((address, body)) = device.receive(TICK)? {
                    self.hear_device(address, &body)?;
                    continue;
                }
                if !device.is_idle() || self.report.is_none() {
                    continue;
                }
            }
            self.clock.0.update(|now| now + self.step);
        }
        Ok(())
    }

    /// Until no peer has anything more to send.
    fn run_peers(&mut self) -> Outcome {
        for peer in &mut self.peers {
            peer.poll()?;
        }
        let mut busy = true;
        while std::mem::take(&mut busy) {
            for from in 1..self.peers.len() {
                while let Some((to, frame)) = self.peers[from].parts_mut().transport.0.pop_front() {
                    busy = true;
                    self.deliver(from, to, &frame)?;
                }
            }
        }
        Ok(())
    }

    fn deliver(&mut self, from: usize, to: To, frame: &[u8]) -> Outcome {
        for position in (0..self.peers.len()).filter(|position| *position != from) {
            if to != To::Everyone && to != To::Peer(self.key(position)) {
                continue;
            }
            if position != DEVICE {
                let sender = self.key(from);
                self.peers[position].receive(sender, frame)??;
            } else if self.report.is_some() && !self.is_withheld(frame) {
                let rival = self.rival(frame);
                if let Some(device) = &mut self.device {
                    device.send(from as u8, rival.as_deref().unwrap_or(frame));
                }
                self.rivals_shown += usize::from(rival.is_some());
            }
        }
        Ok(())
    }

    /// With a certificate the device would leave the view, and the rival would tempt it in vain.
    fn is_withheld(&self, frame: &[u8]) -> bool {
        let message = || watch::open::<CAPACITY>(frame).map(|(_, envelope)| envelope.message);
        self.trap == Trap::Set && matches!(message(), Some(Message::Vote(Phase::Prepare, ..)))
    }

    /// The same proposal but for its time, as a faulty leader would sign it.
    fn rival(&self, frame: &[u8]) -> Option<Vec<u8>> {
        let Trap::Sprung(view) = self.trap else { return None };
        let (front, mut envelope) = watch::open::<CAPACITY>(frame)?;
        let Message::Proposal(justified) = &mut envelope.message else { return None };
        let Subject::Child(header) = &mut justified.proposal.subject else { return None };
        header.time_ms += 1;
        let statement = Statement::Propose(justified.proposal.ballot());
        let leader = &self.keys[view.0 as usize % self.keys.len()];
        justified.signature = self.peers[1].committee()?.sign(leader, statement).signature;
        let mut rival = front.to_vec();
        codec::encode(&envelope, |bytes| rival.extend(bytes));
        (statement.view() == view).then_some(rival)
    }

    fn hear_device(&mut self, address: u8, body: &[u8]) -> Outcome {
        if address == DONE {
            return Ok(());
        }
        if address == GATEWAY {
            let report = codec::decode::<Report, 1024>(body)?;
            self.most_ram = self.most_ram.max(report.ram_bytes);
            self.report = Some(report);
            return Ok(());
        }
        let size = self.peers.len();
        if let Some(Statement::Vote(Phase::Prepare, ballot)) =
            self.watch.note::<CAPACITY>((DEVICE, size), body)?
            && self.trap == Trap::Set
            && ballot.view.0 as usize % size != DEVICE
        {
            self.trap = Trap::Sprung(ballot.view);
            self.cut_power();
            return Ok(());
        }
        let to =
            if address == EVERYONE { To::Everyone } else { To::Peer(self.key(address.into())) };
        self.deliver(DEVICE, to, body)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.cut_power();
        let _gone = fs::remove_file(&self.memory);
    }
}
