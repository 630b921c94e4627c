//! A device's parts. What outlasts a reset, or is driven from outside, is shared.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use quorate_device::quorate_core::Verifier;
use quorate_device::*;

use crate::application::Journal;

pub const SECTOR: u32 = 5120;

type Shared<T> = Rc<RefCell<T>>;
type Messages = BTreeSet<Vec<u8>>;

pub struct Board;

impl Device for Board {
    type Key = Key;
    type Transport = Outbox;
    type Clock = Time;
    type Store = Disk;
    type Application = Journal;
    type Buffer = Vec<u8>;
}

/// Its signatures are hashes, which are quick and which tests can forge.
#[derive(Clone)]
pub struct Key {
    pub node: usize,
    /// If it signs in the background: the messages that were asked for, and those that are ready.
    pub background: Option<Shared<[Messages; 2]>>,
}

pub fn key(node: usize) -> PublicKey {
    PublicKey([node as u8 + 1; 32])
}

fn signature(key: &PublicKey, message: &[u8]) -> Signature {
    let mut signature = [0; 64];
    signature[..32].copy_from_slice(&Digest::of(&[&key.0, message].concat()).0);
    Signature(signature)
}

impl Key {
    /// Finishes what was asked for, and says whether there was any.
    pub fn finish(&self) -> bool {
        self.background.as_ref().is_some_and(|background| {
            let [asked, ready] = &mut *background.borrow_mut();
            let any = !asked.is_empty();
            ready.append(asked);
            any
        })
    }
}

impl Verifier for Key {
    type Key = PublicKey;
    type Signature = Signature;

    fn verify(&self, key: &PublicKey, message: &[u8], claimed: &Signature) -> bool {
        signature(key, message) == *claimed
    }
}

impl Scheme for Key {
    fn public_key(&self) -> PublicKey {
        key(self.node)
    }

    fn can_sign(&self, message: &[u8]) -> bool {
        self.background.as_ref().is_none_or(|background| {
            let [asked, ready] = &mut *background.borrow_mut();
            let is_ready = ready.contains(message);
            asked.extend((!is_ready).then(|| message.to_vec()));
            is_ready
        })
    }

    fn sign(&self, message: &[u8]) -> Signature {
        assert!(self.can_sign(message), "a signature was taken before it was ready");
        signature(&self.public_key(), message)
    }
}

#[derive(Clone, Default)]
pub struct Outbox(pub Shared<Vec<(To, Vec<u8>)>>);

impl Transport for Outbox {
    fn send(&mut self, to: To, frame: &[u8]) {
        self.0.borrow_mut().push((to, frame.to_vec()));
    }
}

#[derive(Clone, Default)]
pub struct Time(pub Rc<Cell<u64>>);

impl Clock for Time {
    fn elapsed(&self) -> Duration {
        Duration::from_millis(self.0.get())
    }

    fn unix_ms(&self) -> u64 {
        1_000_000 + self.0.get()
    }
}

#[derive(Clone)]
pub struct Cells {
    pub bytes: Vec<u8>,
    /// Whether each has been programmed since it was last wholly erased.
    programmed: Vec<bool>,
    pub erasures: Vec<u32>,
    /// The power fails after this many more bytes are programmed or erased.
    pub fuse: Option<usize>,
}

#[derive(Clone)]
pub struct Flash(pub Shared<Cells>);

impl Flash {
    pub fn blank(sectors: usize) -> Self {
        let size = sectors * SECTOR as usize;
        let (bytes, programmed) = (vec![0xff; size], vec![false; size]);
        Self::of(Cells { bytes, programmed, erasures: vec![0; sectors], fuse: None })
    }

    pub fn of(cells: Cells) -> Self {
        Self(Rc::new(RefCell::new(cells)))
    }

    pub fn boot(&self) -> FlashStore<Self> {
        self.0.borrow_mut().fuse = None;
        FlashStore::open(self.clone(), SECTOR).unwrap()
    }
}

impl Cells {
    /// How many of `length` bytes the power lasts for.
    fn spend(&mut self, length: usize) -> usize {
        let done = self.fuse.map_or(length, |fuse| fuse.min(length));
        self.fuse = self.fuse.map(|fuse| fuse - done);
        done
    }
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 4;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        embedded_storage::nor_flash::check_read(self, offset, bytes.len()).unwrap();
        bytes.copy_from_slice(&self.0.borrow().bytes[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.borrow().bytes.len()
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 32;
    const ERASE_SIZE: usize = 1024;

    /// It goes from the end, so that a cut leaves the sector's label standing.
    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        embedded_storage::nor_flash::check_erase(self, from, to).unwrap();
        let cells = &mut *self.0.borrow_mut();
        let (from, to) = (from as usize, to as usize);
        let done = cells.spend(to - from);
        cells.bytes[to - done..to].fill(0xff);
        cells.programmed[from..to].fill(done < to - from);
        cells.erasures[from / SECTOR as usize] += 1;
        (done == to - from).then_some(()).ok_or(NorFlashErrorKind::Other)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        embedded_storage::nor_flash::check_write(self, offset, bytes.len()).unwrap();
        let cells = &mut *self.0.borrow_mut();
        let range = offset as usize..offset as usize + bytes.len();
        assert!(!cells.programmed[range.clone()].contains(&true), "{range:?} was written twice");
        cells.programmed[range.clone()].fill(true);
        let done = cells.spend(bytes.len());
        cells.bytes[range.start..][..done].copy_from_slice(&bytes[..done]);
        let Some(torn) = bytes.get(done) else { return Ok(()) };
        cells.bytes[range.start + done] = torn | 0x55;
        Err(NorFlashErrorKind::Other)
    }
}

/// A flash store, before which writes may wait, as they do for a browser's database.
pub struct Disk {
    pub store: FlashStore<Flash>,
    pub waiting: Option<VecDeque<(Slot, Vec<u8>)>>,
}

impl Disk {
    /// Carries out the oldest write that waits, and says whether there was one.
    pub fn flush_one(&mut self) -> Result<bool, FlashError<NorFlashErrorKind>> {
        let Some((slot, record)) = self.waiting.as_mut().and_then(VecDeque::pop_front) else {
            return Ok(false);
        };
        self.store.write(slot, &record).map(|()| true)
    }
}

impl Store for Disk {
    type Error = FlashError<NorFlashErrorKind>;

    fn read(&mut self, slot: Slot, buffer: &mut [u8]) -> Result<Option<usize>, Self::Error> {
        let Some((_, record)) = self.waiting.iter().flatten().rfind(|(it, _)| *it == slot) else {
            return self.store.read(slot, buffer);
        };
        buffer[..record.len()].copy_from_slice(record);
        Ok(Some(record.len()))
    }

    fn write(&mut self, slot: Slot, record: &[u8]) -> Result<(), Self::Error> {
        match &mut self.waiting {
            Some(waiting) => waiting.push_back((slot, record.to_vec())),
            None => self.store.write(slot, record)?,
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<bool, Self::Error> {
        Ok(self.waiting.as_ref().is_none_or(VecDeque::is_empty))
    }

    fn max_record_bytes(&self) -> usize {
        self.store.max_record_bytes()
    }
}
