//! The one encoding of every value that is hashed, signed, sent or stored.
//!
//! Integers are fixed-width and little-endian, and nothing may follow a value, so no two byte
//! strings decode to the same thing. This is the only module that configures bincode.

use core::ops::{Deref, DerefMut};

use bincode::config::{self, Config};
use bincode::de::{BorrowDecoder, Decoder};
use bincode::enc::Encoder;
use bincode::enc::write::Writer;
use bincode::error::{DecodeError, EncodeError};
pub use bincode::{BorrowDecode, Decode, Encode};

/// Why bytes were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodecError {
    /// The bytes end inside a value.
    #[error("the bytes are truncated")]
    Truncated,
    /// Bytes follow the value.
    #[error("{0} bytes follow the end")]
    Trailing(usize),
    /// A length is past its bound.
    #[error("a length is over its limit")]
    TooLarge,
    /// A tag or field has a value that no encoder writes.
    #[error("a field is malformed")]
    Malformed,
    /// The format version is not this build's.
    #[error("format version {found} is not supported; this build reads version {supported}")]
    Version {
        /// The version in the bytes.
        found: u8,
        /// The version of this build.
        supported: u8,
    },
}

impl From<DecodeError> for CodecError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::UnexpectedEnd { .. } => Self::Truncated,
            DecodeError::LimitExceeded => Self::TooLarge,
            _ => Self::Malformed,
        }
    }
}

fn fixed<const LIMIT: usize>() -> impl Config {
    let fixed = config::standard().with_little_endian().with_fixed_int_encoding();
    // Bare metal has no allocator to protect, and no room for one decoder per limit.
    #[cfg(not(target_os = "none"))]
    let fixed = fixed.with_limit::<LIMIT>();
    fixed
}

/// Passes the encoding of `value` to `sink`, piece by piece.
pub fn encode(value: &(impl Encode + ?Sized), sink: impl FnMut(&[u8])) {
    struct Sink<F>(F);
    impl<F: FnMut(&[u8])> Writer for Sink<F> {
        fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
            (self.0)(bytes);
            Ok(())
        }
    }
    // Firmware has no room for one encoder per sink.
    #[cfg(target_os = "none")]
    let sink: &mut dyn FnMut(&[u8]) = &mut { sink };
    let written = bincode::encode_into_writer(value, Sink(sink), fixed::<{ usize::MAX }>());
    debug_assert!(written.is_ok(), "only a writer can fail, and this one cannot");
}

/// Writes `value` to the start of `buffer` and returns the part used.
pub fn encode_into<'a>(value: &impl Encode, buffer: &'a mut [u8]) -> Result<&'a [u8], CodecError> {
    let mut used = 0;
    encode(value, |piece| {
        if let Some(place) = buffer.get_mut(used..used + piece.len()) {
            place.copy_from_slice(piece);
        }
        used += piece.len();
    });
    buffer.get(..used).ok_or(CodecError::TooLarge)
}

/// Decodes a value from the start of `bytes`, and returns it with the bytes after it.
///
/// `LIMIT` bounds the memory that the decoded value may claim.
pub fn decode_prefix<'a, T: BorrowDecode<'a, ()>, const LIMIT: usize>(
    bytes: &'a [u8],
) -> Result<(T, &'a [u8]), CodecError> {
    let (value, used) = bincode::borrow_decode_from_slice(bytes, fixed::<LIMIT>())?;
    Ok((value, &bytes[used..]))
}

/// As [`decode_prefix`], for a value that may claim no more than `allowance` either.
///
/// A list reserves its memory on the word of its count, so `allowance` should follow the length of
/// `bytes` where they come from a stranger.
pub fn decode_prefix_within<'a, T: BorrowDecode<'a, ()>, const LIMIT: usize>(
    bytes: &'a [u8],
    allowance: usize,
) -> Result<(T, &'a [u8]), CodecError> {
    // Bincode's limit is a constant, so this begins by using up what is not allowed.
    struct Rationed<T>(T);
    impl<'a, T: BorrowDecode<'a, ()>> BorrowDecode<'a, usize> for Rationed<T> {
        fn borrow_decode<D: BorrowDecoder<'a, Context = usize>>(
            decoder: &mut D,
        ) -> Result<Self, DecodeError> {
            let withheld = *decoder.context();
            decoder.claim_bytes_read(withheld)?;
            T::borrow_decode(&mut decoder.with_context(())).map(Self)
        }
    }
    let withheld = LIMIT.saturating_sub(allowance);
    let (Rationed(value), used) =
        bincode::borrow_decode_from_slice_with_context(bytes, fixed::<LIMIT>(), withheld)?;
    Ok((value, &bytes[used..]))
}

/// Decodes a value that fills `bytes` exactly.
pub fn decode<'a, T: BorrowDecode<'a, ()>, const LIMIT: usize>(
    bytes: &'a [u8],
) -> Result<T, CodecError> {
    match decode_prefix::<T, LIMIT>(bytes)? {
        (value, []) => Ok(value),
        (_, rest) => Err(CodecError::Trailing(rest.len())),
    }
}

/// Returns what follows the leading version byte, if that byte is `supported`.
pub fn strip_version(bytes: &[u8], supported: u8) -> Result<&[u8], CodecError> {
    match *bytes {
        [] => Err(CodecError::Truncated),
        [found, ..] if found != supported => Err(CodecError::Version { found, supported }),
        _ => Ok(&bytes[1..]),
    }
}

/// At most `N` items, held inline and encoded after a 16-bit count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List<T, const N: usize>(pub heapless::Vec<T, N>);

impl<T, const N: usize> Default for List<T, N> {
    fn default() -> Self {
        const { assert!(N <= u16::MAX as usize) };
        Self(heapless::Vec::new())
    }
}

impl<T, const N: usize> Deref for List<T, N> {
    type Target = heapless::Vec<T, N>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for List<T, N> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Takes the first `N` items.
impl<T, const N: usize> FromIterator<T> for List<T, N> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().take(N).collect())
    }
}

impl<T: Encode, const N: usize> Encode for List<T, N> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        (self.len() as u16).encode(encoder)?;
        self.iter().try_for_each(|item| item.encode(encoder))
    }
}

impl<C, T: Decode<C>, const N: usize> Decode<C> for List<T, N> {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let count = usize::from(u16::decode(decoder)?);
        if count > N {
            return Err(DecodeError::LimitExceeded);
        }
        (0..count).map(|_| T::decode(decoder)).collect()
    }
}

impl<'a, C, T: BorrowDecode<'a, C>, const N: usize> BorrowDecode<'a, C> for List<T, N> {
    fn borrow_decode<D: BorrowDecoder<'a, Context = C>>(
        decoder: &mut D,
    ) -> Result<Self, DecodeError> {
        let count = usize::from(u16::decode(decoder)?);
        if count > N {
            return Err(DecodeError::LimitExceeded);
        }
        (0..count).map(|_| T::borrow_decode(decoder)).collect()
    }
}
