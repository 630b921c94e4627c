//! A validator on the host, of the same kind as the device's.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use quorate_device::{Clock, Device, Ed25519, FlashStore, Parts, To, Transport, Validator};
use quorate_device_demo::factory::{LIMITS, SECTORS, Settings, TIMING, sector_bytes};
use quorate_device_demo::flash::MemoryFlash;
use quorate_device_demo::meters::Meters;

use crate::{CAPACITY, Outcome};

pub type Peer = Validator<Host, CAPACITY>;

pub struct Host;

impl Device for Host {
    type Key = Ed25519;
    type Transport = Outbox;
    type Clock = SharedClock;
    type Store = FlashStore<MemoryFlash<Vec<u8>>>;
    type Application = Meters;
    type Buffer = Vec<u8>;
}

/// Emptied after each round of calls.
#[derive(Default)]
pub struct Outbox(pub VecDeque<(To, Vec<u8>)>);

impl Transport for Outbox {
    fn send(&mut self, to: To, frame: &[u8]) {
        self.0.push_back((to, frame.to_vec()));
    }
}

/// The peers' clock. It runs only while the device keeps up, so a slow emulator is not flooded.
#[derive(Clone, Default)]
pub struct SharedClock(pub Rc<Cell<Duration>>);

impl Clock for SharedClock {
    fn elapsed(&self) -> Duration {
        self.0.get()
    }

    fn unix_ms(&self) -> u64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
    }
}

/// A stopped validator with a newly initialised store.
pub fn initialised(settings: &Settings<CAPACITY>, clock: &SharedClock) -> Outcome<Box<Peer>> {
    let validators = settings.validators.len();
    let flash = MemoryFlash::new(vec![0xff; SECTORS * sector_bytes(validators)]);
    let parts = Parts {
        key: Ed25519::from_seed(settings.seed).ok_or("not a key")?,
        transport: Outbox::default(),
        clock: clock.clone(),
        store: FlashStore::open(flash, sector_bytes(validators) as u32)?,
        application: Meters::default(),
        buffer: vec![0; LIMITS.buffer_bytes(validators)],
    };
    let mut peer = Box::new(Peer::new(settings.genesis().ok_or("not a genesis")?, TIMING, parts));
    peer.initialise()?;
    Ok(peer)
}
