//! Writes and reads a frame or a record, one field after another.

use quorate_core::codec::{self, BorrowDecode, CodecError, Encode};

/// No value here claims memory beyond its own fixed size.
const UNLIMITED: usize = 1 << 24;

/// Fills a buffer from its start.
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    used: usize,
}

impl<'a> Writer<'a> {
    /// Continues after the first `used` bytes.
    pub fn new(buffer: &'a mut [u8], used: usize) -> Self {
        Self { buffer, used }
    }

    /// Buffers are as long as the [`Limits`](crate::Limits) say, so everything fits.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer[self.used..][..bytes.len()].copy_from_slice(bytes);
        self.used += bytes.len();
        self
    }

    pub fn value(&mut self, value: &impl Encode) -> &mut Self {
        codec::encode(value, |piece| {
            self.bytes(piece);
        });
        self
    }

    /// A two-byte length, then `bytes`.
    pub fn sized(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes(&(bytes.len() as u16).to_le_bytes()).bytes(bytes)
    }

    /// Keeps what is there already.
    pub fn skip(&mut self, length: usize) {
        self.used += length;
    }

    pub fn written(&self) -> &[u8] {
        &self.buffer[..self.used]
    }
}

/// What is left to read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn value<T: BorrowDecode<'a, ()>>(&mut self) -> Result<T, CodecError> {
        let value;
        (value, self.0) = codec::decode_prefix::<T, UNLIMITED>(self.0)?;
        Ok(value)
    }

    /// What [`Writer::sized`] wrote.
    pub fn sized(&mut self) -> Result<&'a [u8], CodecError> {
        let (length, rest) = self.0.split_first_chunk().ok_or(CodecError::Truncated)?;
        let length = u16::from_le_bytes(*length).into();
        let bytes;
        (bytes, self.0) = rest.split_at_checked(length).ok_or(CodecError::Truncated)?;
        Ok(bytes)
    }
}
