//! A validator on a serial line. `VALIDATORS`, at build time, is the largest set: 4 by default.
#![no_std]
#![no_main]

use core::convert::Infallible;
use core::mem::MaybeUninit;
use core::time::Duration;

use quorate_device::quorate_core::codec;
use quorate_device::{
    Application, Clock, Device, Digest, Ed25519, Error, FlashStore, Limits, Parts, PublicKey,
    Status, Store, To, Transport, Validator, ValidatorSet,
};
use quorate_device_demo::factory::{LIMITS, SECTORS, STORE_AT, Settings, TIMING, sector_bytes};
use quorate_device_demo::flash::MemoryFlash;
use quorate_device_demo::meters::Meters;
use quorate_device_demo::serial::{self, DONE, EVERYONE, GATEWAY, Report};
use quorate_firmware::{VALIDATORS as N, board};

type Flash = FlashStore<MemoryFlash<&'static mut [u8]>>;

struct Meter;

impl Device for Meter {
    type Key = Ed25519;
    type Transport = Line;
    type Clock = BoardClock;
    type Store = Flash;
    type Application = Meters;
    type Buffer = &'static mut [u8];
}

/// The serial line, on which a peer's address is its position.
struct Line(ValidatorSet<PublicKey, N>);

impl Transport for Line {
    fn send(&mut self, to: To, frame: &[u8]) {
        let address = match to {
            To::Everyone => Some(EVERYONE),
            To::Peer(peer) => self.0.index_of(&peer).map(|position| position as u8),
        };
        if let Some(address) = address {
            serial::send(address, frame, &mut board::send);
        }
    }
}

struct BoardClock {
    stands_still: bool,
}

impl Clock for BoardClock {
    fn elapsed(&self) -> Duration {
        if self.stands_still { Duration::ZERO } else { board::uptime() }
    }

    fn unix_ms(&self) -> u64 {
        1000 * u64::from(board::unix_seconds())
    }
}

/// The validator's buffer, then room for a packet on its way in.
const fn buffer_bytes(limits: Limits) -> usize {
    limits.buffer_bytes(N) + 1 + limits.frame_bytes(N)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut BUFFERS: [u8; buffer_bytes(LIMITS)] = [0; buffer_bytes(LIMITS)];
    static mut VALIDATOR: MaybeUninit<Validator<Meter, N>> = MaybeUninit::uninit();

    board::start();
    let (buffer, packet) = BUFFERS.split_at_mut(LIMITS.buffer_bytes(N));
    let Some(validator) = assemble(VALIDATOR, buffer) else {
        board::fail("the external memory lacks settings or a store for this firmware")
    };
    match run(validator, packet) {
        Err(Error::Store(_)) => board::fail("the flash has failed"),
        _ => board::fail("the store is not this validator's"),
    }
}

/// Builds the validator in its `place`. The stack has no room for it.
#[inline(never)]
fn assemble(
    place: &'static mut MaybeUninit<Validator<Meter, N>>,
    buffer: &'static mut [u8],
) -> Option<&'static mut Validator<Meter, N>> {
    let (page, rest) = board::external_memory()?.split_at_mut(STORE_AT);
    let settings = Settings::<N>::decode(page)?;
    let genesis = settings.genesis()?;
    let sector = sector_bytes(genesis.validators.size());
    let parts = Parts {
        key: Ed25519::from_seed(settings.seed)?,
        transport: Line(genesis.validators.clone()),
        clock: BoardClock { stands_still: settings.still_clock },
        store: FlashStore::open(MemoryFlash::new(&mut rest[..SECTORS * sector]), sector as u32)
            .ok()?,
        application: Meters::default(),
        buffer,
    };
    Some(place.write(Validator::new(genesis, TIMING, parts)))
}

fn run(
    validator: &mut Validator<Meter, N>,
    packet: &mut [u8],
) -> Result<Infallible, Error<<Flash as Store>::Error>> {
    let (mut receiver, mut instructions, mut reported) = (serial::Receiver::default(), 0, None);
    validator.start()?;
    loop {
        let status = validator.status();
        let news = status.map(|status| (status.height, status.standing));
        if let Some(status) = status.filter(|_| news != reported) {
            report(validator, status, instructions);
            reported = news;
        }
        if validator.deadline().is_some_and(|due| due <= validator.parts().clock.elapsed()) {
            board::counting(&mut instructions, || validator.poll())?;
        }
        let Some(byte) = board::receive() else {
            board::sleep();
            continue;
        };
        let Some((address, body)) = receiver.take(byte, packet) else { continue };
        // What is refused is dropped: peers repeat what matters.
        if address == GATEWAY {
            board::counting(&mut instructions, || validator.submit(body).map(drop))?;
        } else if let Some(&peer) = validator.parts().transport.0.get(address.into()) {
            board::counting(&mut instructions, || validator.receive(peer, body).map(drop))?;
        }
        serial::send(DONE, &[], &mut board::send);
    }
}

#[inline(never)]
fn report(validator: &Validator<Meter, N>, status: Status, instructions: u64) {
    let Parts { application, store, .. } = validator.parts();
    let mut bytes = [0; 128];
    let saved = application.save(validator.state(), &mut bytes).unwrap_or(0);
    let report = Report {
        view: status.view,
        height: status.height,
        standing: status.standing,
        state_root: Digest::of(&bytes[..saved]),
        counted: *application,
        wear: store.flash().wear,
        instructions,
        flash_bytes: board::flash_bytes(),
        ram_bytes: board::ram_bytes(),
        validator_bytes: size_of::<Validator<Meter, N>>() as u32,
        buffer_bytes: buffer_bytes(LIMITS) as u32,
        payload_bytes: (buffer_bytes(LIMITS) - buffer_bytes(Limits { payload_bytes: 0, ..LIMITS }))
            as u32,
    };
    if let Ok(body) = codec::encode_into(&report, &mut bytes) {
        serial::send(GATEWAY, body, &mut board::send);
    }
}
