//! Why a call failed.

use quorate_core::Refusal;
use quorate_core::codec::CodecError;

/// Why a validator can't start, or has stopped. `E` is its store's error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<E> {
    /// The store has failed.
    #[error("the store has failed: {0}")]
    Store(E),
    /// The buffer is shorter than this.
    #[error("the buffer is too small for these limits; it needs {0} bytes")]
    BufferTooSmall(usize),
    /// The store can't keep a record of this length.
    #[error("the store must keep records of {0} bytes; give it larger sectors or lower the limits")]
    StoreTooSmall(usize),
    /// The application's first state is over the limit.
    #[error("the application's first state is too large; raise the limit on the state")]
    StateTooLarge,
    /// The store was written with another key or genesis.
    #[error("the store belongs to another key or genesis; restore those, or use an empty store")]
    ForeignStore,
    /// A record is not one that this build and application write.
    #[error("a stored record can't be read ({0}); run the version that wrote it")]
    Unreadable(CodecError),
    /// The store has been initialised already.
    #[error("the store is in use already; start the validator without initialising it")]
    Initialised,
    /// The application gave two results for one block.
    #[error("the application is not deterministic: a final block gave another result when rerun")]
    Nondeterministic,
}

impl<E> From<CodecError> for Error<E> {
    fn from(error: CodecError) -> Self {
        Self::Unreadable(error)
    }
}

/// Why a frame was dropped. An honest peer with the same genesis causes none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadFrame {
    /// It does not decode.
    #[error("the frame does not decode: {0}")]
    Undecodable(#[from] CodecError),
    /// Its payload is not the one that its block names.
    #[error("the payload is not the one that its block names")]
    WrongPayload,
    /// Its state is not the one that its certificate vouches for.
    #[error("the state is not the one that its certificate vouches for")]
    WrongState,
    /// It holds a transaction that the application calls invalid.
    #[error("a transaction is not valid")]
    InvalidTransaction,
    /// The protocol refuses its message.
    #[error("{0}")]
    Refused(#[from] Refusal),
}

/// Why a transaction was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    /// The validator is not running.
    #[error("the validator is not running; start it first")]
    Stopped,
    /// It is longer than this.
    #[error("a transaction has at most {0} bytes")]
    TooLarge(usize),
    /// The application calls it invalid.
    #[error("the transaction is not valid")]
    Invalid,
    /// It has run already, or can run no more.
    #[error("the transaction has run already, or can run no more")]
    Stale,
    /// Too many are pending.
    #[error("too many transactions are pending; try again after the next block")]
    Full,
}
