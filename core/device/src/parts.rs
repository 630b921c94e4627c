//! What a device's author supplies, besides the application.

use core::time::Duration;

use quorate_core::{Height, PublicKey, Scheme, Signature, To};

use crate::Application;

/// Names the types of one kind of device.
pub trait Device {
    /// The signing key: [`Ed25519`](crate::Ed25519), or one that a secure element holds. If it
    /// [signs in the background](Scheme::can_sign), call [`poll`](crate::Validator::poll) when a
    /// signature is ready.
    type Key: Scheme<Key = PublicKey, Signature = Signature> + Clone;
    /// The way to its peers.
    type Transport: Transport;
    /// Its clock.
    type Clock: Clock;
    /// What outlasts a reset.
    type Store: Store;
    /// What its transactions mean.
    type Application: Application;
    /// Room for payloads and frames: an array, a slice or a vector.
    type Buffer: AsMut<[u8]>;
}

/// One of each of a [`Device`]'s types.
pub struct Parts<D: Device> {
    /// The signing key. One that is not in the validator set follows the chain without voting.
    pub key: D::Key,
    /// The way to its peers.
    pub transport: D::Transport,
    /// Its clock.
    pub clock: D::Clock,
    /// What outlasts a reset.
    pub store: D::Store,
    /// What its transactions mean.
    pub application: D::Application,
    /// At least [`Limits::buffer_bytes`](crate::Limits::buffer_bytes) long.
    pub buffer: D::Buffer,
}

/// Carries frames whole, and tells their receiver who sent them.
pub trait Transport {
    /// Sends `frame`, of at most [`Limits::frame_bytes`](crate::Limits::frame_bytes). It may be
    /// lost, delayed or repeated, so drop it if there is no room.
    fn send(&mut self, to: To, frame: &[u8]);
}

/// Tells the time.
pub trait Clock {
    /// The time since any fixed moment. It never goes back.
    fn elapsed(&self) -> Duration;

    /// Milliseconds since 1970. Where no validator knows the date, all return 0.
    fn unix_ms(&self) -> u64;
}

/// The name of a record. A write replaces the record of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// The lease, and the blocks that this validator's commit votes vouch for.
    Safety,
    /// The last final block, and the application's state after it.
    Checkpoint,
    /// A final block, for peers that are behind. A store may forget these, oldest first.
    Block(Height),
}

/// Keeps records. Writes are atomic and ordered: a power cut leaves all of them up to some point
/// at or after the last successful [`Self::sync`], and nothing of the rest.
///
/// [`FlashStore`](crate::FlashStore) is one.
pub trait Store {
    /// Why it failed. Any failure stops the validator.
    type Error;

    /// Copies the record last written to `slot`, synced or not, to the start of `buffer`, and
    /// returns its length. `None` if there is none, or it is longer than `buffer`.
    fn read(&mut self, slot: Slot, buffer: &mut [u8]) -> Result<Option<usize>, Self::Error>;

    /// Writes `record` to `slot`.
    fn write(&mut self, slot: Slot, record: &[u8]) -> Result<(), Self::Error>;

    /// Whether every write so far will outlast a power cut. Votes wait for this.
    ///
    /// A store that works in the background starts here and says no. Call
    /// [`poll`](crate::Validator::poll) when it has finished.
    fn sync(&mut self) -> Result<bool, Self::Error>;

    /// The longest record that it can keep.
    fn max_record_bytes(&self) -> usize {
        usize::MAX
    }
}
