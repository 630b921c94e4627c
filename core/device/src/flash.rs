//! A [`Store`] on NOR flash: a log of records in a ring of sectors, which are erased in turn.
//!
//! A sector begins with a label, twice, that names the latest safety record and checkpoint at the
//! time. If the sector to be erased next holds one of them, it is copied first, and the label is
//! written last. So a power cut at any point leaves the newest labelled sector complete. Each boot
//! moves to a new sector, since cells that a cut left half written can't be told from erased ones.

use crc::{CRC_32_ISCSI, Crc, NoTable};
use embedded_storage::nor_flash::{ErrorType, NorFlash};

use crate::{Slot, Store};

const VERSION: u8 = 1;
const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISCSI);
/// Flash is read and written in multiples of this, and no cell is written twice between erasures.
const UNIT: u32 = 32;
const LABELS_BYTES: u32 = 2 * UNIT;
const ERASED: [u8; UNIT as usize] = [0xff; _];
/// One to write in, one to erase next, and one for the records that are still needed.
const MIN_SECTORS: u32 = 3;

/// The first field of a [`Tag`], besides the version.
const SAFETY: u32 = 0;
const CHECKPOINT: u32 = 1;
const BLOCK: u32 = 2;
const LABEL: u32 = 3;
/// In a label, the address of a record that does not exist.
const NOWHERE: u32 = u32::MAX;

/// Why a [`FlashStore`] failed. `E` is the flash's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlashError<E> {
    /// The flash has failed.
    #[error("the flash has failed: {0:?}")]
    Flash(E),
    /// The flash can't be divided into such sectors.
    #[error("the flash must hold 3 or more sectors, each a multiple of its erase size and of 256")]
    Geometry,
    /// It was written with sectors of this size.
    #[error("the flash was written with sectors of {0} bytes; open it with those")]
    OtherSectors(u32),
    /// It was written in this version of the format.
    #[error("the flash is in format version {0}, and this build reads version {VERSION}")]
    Version(u8),
    /// A record is longer than [`Store::max_record_bytes`].
    #[error("a record is too long for its sector")]
    RecordTooLarge,
}

/// One checksummed unit: a sector's label, or what stands before a record.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Tag {
    version: u8,
    kind: u32,
    /// A record's length, or in a label the sector's.
    length: u32,
    /// A record's height in two words, and its checksum. In a label: the sector's number in the
    /// log, and the addresses of the safety record and the checkpoint.
    words: [u32; 3],
}

impl Tag {
    fn of_record(slot: Slot, record: &[u8]) -> Self {
        let (kind, [low, high]) = Self::name(slot);
        let words = [low, high, CRC.checksum(record)];
        Self { version: VERSION, kind, length: record.len() as u32, words }
    }

    fn name(slot: Slot) -> (u32, [u32; 2]) {
        match slot {
            Slot::Safety => (SAFETY, [0; 2]),
            Slot::Checkpoint => (CHECKPOINT, [0; 2]),
            Slot::Block(height) => (BLOCK, [height as u32, (height >> 32) as u32]),
        }
    }

    fn encode(&self) -> [u8; UNIT as usize] {
        let mut unit = ERASED;
        let [first, second, third] = self.words;
        let fields = [u32::from(self.version) | self.kind << 8, self.length, first, second, third];
        unit[..20].copy_from_slice(fields.map(u32::to_le_bytes).as_flattened());
        let sum = CRC.checksum(&unit[..20]);
        unit[20..24].copy_from_slice(&sum.to_le_bytes());
        unit
    }

    fn decode(unit: &[u8; UNIT as usize]) -> Option<Self> {
        let word = |nth: usize| u32::from_le_bytes(unit.as_chunks().0[nth]);
        let words = [word(2), word(3), word(4)];
        let tag = Self { version: unit[0], kind: word(0) >> 8, length: word(1), words };
        (*unit != ERASED && tag.encode() == *unit).then_some(tag)
    }

    /// What the tag and its record take.
    fn span(&self) -> u32 {
        UNIT + self.length.next_multiple_of(UNIT)
    }
}

type Outcome<T, F> = Result<T, FlashError<<F as ErrorType>::Error>>;

/// A store that takes all of a flash, or of a partition of one.
///
/// Every write is synced when it returns. Blocks stay until the ring comes round to them. Damage
/// that may hide the latest safety record loses it, so that no older lease is ever read.
pub struct FlashStore<F> {
    flash: F,
    sector_bytes: u32,
    sectors: u32,
    /// The newest sector, and its number in the log.
    newest: u32,
    number: u32,
    /// Where the next record goes; `None` until this boot has a sector of its own.
    end: Option<u32>,
    /// The addresses of the latest safety record and checkpoint, by kind.
    latest: [u32; 2],
}

impl<F: NorFlash> FlashStore<F> {
    /// Opens `flash`, which may be blank, as sectors of `sector_bytes`. A sector must hold three
    /// of the [longest records](crate::Limits::record_bytes), and 256 bytes more.
    pub fn open(flash: F, sector_bytes: u32) -> Outcome<Self, F> {
        const {
            let unit = UNIT as usize;
            assert!(unit.is_multiple_of(F::WRITE_SIZE) && unit.is_multiple_of(F::READ_SIZE));
        }
        let capacity = u32::try_from(flash.capacity()).unwrap_or(u32::MAX);
        let sectors = capacity.checked_div(sector_bytes).unwrap_or(0);
        let whole = |size: usize| (sector_bytes as usize).is_multiple_of(size);
        if sectors < MIN_SECTORS || !whole(F::ERASE_SIZE) || !whole(8 * UNIT as usize) {
            return Err(FlashError::Geometry);
        }
        let (newest, latest) = (sectors - 1, [NOWHERE; 2]);
        let mut store = Self { flash, sector_bytes, sectors, newest, number: 0, end: None, latest };
        for sector in 0..sectors {
            if let Some([number, safety, checkpoint]) = store.label(sector)?
                && number > store.number
            {
                (store.newest, store.number, store.latest) = (sector, number, [safety, checkpoint]);
            }
        }
        if store.number > 0 {
            store.replay_newest()?;
        }
        Ok(store)
    }

    /// The flash.
    pub fn flash(&self) -> &F {
        &self.flash
    }

    fn unit(&mut self, address: u32) -> Outcome<[u8; UNIT as usize], F> {
        let mut unit = ERASED;
        self.flash.read(address, &mut unit).map_err(FlashError::Flash)?;
        Ok(unit)
    }

    fn program(&mut self, address: u32, bytes: &[u8]) -> Outcome<(), F> {
        self.flash.write(address, bytes).map_err(FlashError::Flash)
    }

    fn label(&mut self, sector: u32) -> Outcome<Option<[u32; 3]>, F> {
        let start = sector * self.sector_bytes;
        let (first, second) = (self.unit(start)?, self.unit(start + UNIT)?);
        match Tag::decode(&first).or(Tag::decode(&second)).filter(|tag| tag.kind == LABEL) {
            Some(tag) if tag.version != VERSION => Err(FlashError::Version(tag.version)),
            Some(tag) if tag.length != self.sector_bytes => {
                Err(FlashError::OtherSectors(tag.length))
            }
            label => Ok(label.map(|tag| tag.words)),
        }
    }

    /// The tag at `address`, if it is one of a record that ends in `sector`.
    fn tag(&mut self, sector: u32, address: u32) -> Outcome<Option<Tag>, F> {
        let room = ((sector + 1) * self.sector_bytes).saturating_sub(address);
        if room < UNIT {
            return Ok(None);
        }
        Ok(Tag::decode(&self.unit(address)?).filter(|tag| tag.length <= room - UNIT))
    }

    /// The tag of the latest record of `kind`.
    fn latest_tag(&mut self, kind: u32) -> Outcome<Option<(u32, Tag)>, F> {
        let address = self.latest[kind as usize];
        if address == NOWHERE {
            return Ok(None);
        }
        Ok(self.tag(address / self.sector_bytes, address)?.map(|tag| (address, tag)))
    }

    /// Whether the record after `tag` is whole. It is copied to `buffer` as far as that reaches.
    fn is_intact(&mut self, address: u32, tag: &Tag, mut buffer: &mut [u8]) -> Outcome<bool, F> {
        let mut sum = CRC.digest();
        for at in (0..tag.length).step_by(UNIT as usize) {
            let unit = self.unit(address + UNIT + at)?;
            let bytes = &unit[..UNIT.min(tag.length - at) as usize];
            sum.update(bytes);
            if let Some(place) = buffer.split_off_mut(..bytes.len()) {
                place.copy_from_slice(bytes);
            }
        }
        Ok(sum.finalize() == tag.words[2])
    }

    /// Whether nothing has been written from `address` to the end of the newest sector.
    fn is_erased_from(&mut self, address: u32) -> Outcome<bool, F> {
        for at in (address..(self.newest + 1) * self.sector_bytes).step_by(UNIT as usize) {
            if self.unit(at)? != ERASED {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Follows the records of the newest sector. Nothing is ever written after one that a power cut
    /// has torn, which tells that from damage.
    fn replay_newest(&mut self) -> Outcome<(), F> {
        let mut address = self.newest * self.sector_bytes + LABELS_BYTES;
        while let Some(tag) = self.tag(self.newest, address)? {
            let next = address + tag.span();
            if tag.kind < BLOCK
                && (!self.is_erased_from(next)? || self.is_intact(address, &tag, &mut [])?)
            {
                self.latest[tag.kind as usize] = address;
            }
            address = next;
        }
        if !self.is_erased_from(address + UNIT)? {
            self.latest[SAFETY as usize] = NOWHERE;
        }
        Ok(())
    }

    /// Makes the next sector the newest, and returns where its first free unit is.
    fn advance(&mut self) -> Outcome<u32, F> {
        let sector = (self.newest + 1) % self.sectors;
        let start = sector * self.sector_bytes;
        self.flash.erase(start, start + self.sector_bytes).map_err(FlashError::Flash)?;
        let (mut end, mut latest) = (start + LABELS_BYTES, [NOWHERE; 2]);
        for kind in [SAFETY, CHECKPOINT] {
            let Some((address, tag)) = self.latest_tag(kind)? else { continue };
            latest[kind as usize] = address;
            if address / self.sector_bytes == (sector + 1) % self.sectors {
                for at in (0..tag.span()).step_by(UNIT as usize) {
                    let unit = self.unit(address + at)?;
                    self.program(end + at, &unit)?;
                }
                latest[kind as usize] = end;
                end += tag.span();
            }
        }
        let words = [self.number + 1, latest[0], latest[1]];
        let label = Tag { version: VERSION, kind: LABEL, length: self.sector_bytes, words };
        self.program(start, [label.encode(); 2].as_flattened())?;
        (self.newest, self.number, self.latest) = (sector, self.number + 1, latest);
        Ok(end)
    }

    /// The last record of a block that was written, searching from the newest sector back.
    fn find_block(&mut self, height: [u32; 2]) -> Outcome<Option<(u32, Tag)>, F> {
        for age in 0..self.sectors.min(self.number) {
            let sector = (self.newest + self.sectors - age) % self.sectors;
            let (mut address, mut found) = (sector * self.sector_bytes + LABELS_BYTES, None);
            while let Some(tag) = self.tag(sector, address)? {
                if tag.kind == BLOCK && tag.words[..2] == height {
                    found = Some((address, tag));
                }
                address += tag.span();
            }
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

impl<F: NorFlash> Store for FlashStore<F> {
    type Error = FlashError<F::Error>;

    fn read(&mut self, slot: Slot, buffer: &mut [u8]) -> Outcome<Option<usize>, F> {
        let found = match Tag::name(slot) {
            (BLOCK, height) => self.find_block(height)?,
            (kind, _) => self.latest_tag(kind)?,
        };
        let Some((address, tag)) = found else { return Ok(None) };
        let length = tag.length as usize;
        Ok((length <= buffer.len() && self.is_intact(address, &tag, buffer)?).then_some(length))
    }

    fn write(&mut self, slot: Slot, record: &[u8]) -> Outcome<(), F> {
        if record.len() > self.max_record_bytes() {
            return Err(FlashError::RecordTooLarge);
        }
        let tag = Tag::of_record(slot, record);
        let limit = (self.newest + 1) * self.sector_bytes;
        // Taken, so that nothing follows a failed write in its sector.
        let address = match self.end.take().filter(|end| tag.span() <= limit - end) {
            Some(end) => end,
            None => self.advance()?,
        };
        self.program(address, &tag.encode())?;
        let (whole, rest) = record.split_at(record.len() - record.len() % UNIT as usize);
        if !whole.is_empty() {
            self.program(address + UNIT, whole)?;
        }
        if !rest.is_empty() {
            let mut last = ERASED;
            last[..rest.len()].copy_from_slice(rest);
            self.program(address + UNIT + whole.len() as u32, &last)?;
        }
        if let Some(latest) = self.latest.get_mut(tag.kind as usize) {
            *latest = address;
        }
        self.end = Some(address + tag.span());
        Ok(())
    }

    fn sync(&mut self) -> Outcome<bool, F> {
        Ok(true)
    }

    /// A new sector must have room for the two records that it may take over, and one more.
    fn max_record_bytes(&self) -> usize {
        (((self.sector_bytes - LABELS_BYTES) / 3 / UNIT - 1) * UNIT) as usize
    }
}
