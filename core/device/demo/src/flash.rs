//! Memory that behaves as NOR flash, for a board that has none to write to.

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};
use quorate_device::quorate_core::codec::{Decode, Encode};

/// What has been done to a flash.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Wear {
    /// Calls that programmed it.
    pub writes: u32,
    /// Bytes programmed.
    pub written_bytes: u32,
    /// Bytes erased.
    pub erased_bytes: u32,
}

/// It refuses to program a cell that has not been erased.
pub struct MemoryFlash<B> {
    /// Its cells.
    pub cells: B,
    /// Its wear since it was made.
    pub wear: Wear,
}

impl<B> MemoryFlash<B> {
    /// The flash whose cells are `cells`.
    pub fn new(cells: B) -> Self {
        Self { cells, wear: Wear::default() }
    }
}

impl<B> ErrorType for MemoryFlash<B> {
    type Error = NorFlashErrorKind;
}

impl<B: AsRef<[u8]>> ReadNorFlash for MemoryFlash<B> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(&self.cells.as_ref()[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.cells.as_ref().len()
    }
}

impl<B: AsRef<[u8]> + AsMut<[u8]>> NorFlash for MemoryFlash<B> {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = 4096;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to)?;
        self.cells.as_mut()[from as usize..to as usize].fill(0xff);
        self.wear.erased_bytes += to - from;
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len())?;
        let cells = &mut self.cells.as_mut()[offset as usize..][..bytes.len()];
        if cells.iter().any(|cell| *cell != 0xff) {
            return Err(NorFlashErrorKind::Other);
        }
        cells.copy_from_slice(bytes);
        self.wear.writes += 1;
        self.wear.written_bytes += bytes.len() as u32;
        Ok(())
    }
}
