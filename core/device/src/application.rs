//! What transactions mean, and the callbacks by which a validator reports.

use quorate_core::{
    Block, Divergence, Evidence, Header, Height, Offence, PublicKey, Signature, View,
};

use crate::Payload;

/// A deterministic state machine, and the callbacks.
///
/// Methods that take `&self` must give the same answer on every validator, and have no effects:
/// they also run on blocks that never become final, and more than once on those that do. Act only
/// in the callbacks. After a reset these may come again for the last few blocks.
pub trait Application {
    /// All that transactions change. It is copied to try a block, and stored with each commit.
    type State: Clone;
    /// The outcome of one transaction, a failure included.
    type Receipt: AsRef<[u8]>;

    /// The state before the first block.
    fn genesis(&self) -> Self::State;

    /// Whether `transaction` could ever run: its form, and its signature if it has one. A faulty
    /// leader can propose any bytes that pass this.
    fn is_valid(&self, transaction: &[u8]) -> bool;

    /// Whether a valid `transaction` may still run on `state`. It must not once it has run: peers
    /// repeat transactions, and only this keeps one from running twice.
    fn is_fresh(&self, state: &Self::State, transaction: &[u8]) -> bool;

    /// Runs a valid and fresh `transaction` in a block whose time is `time_ms`.
    fn execute(&self, state: &mut Self::State, time_ms: u64, transaction: &[u8]) -> Self::Receipt;

    /// Writes `state` to the start of `buffer` and returns its length, or `None` if it does not
    /// fit. The hash of these bytes is the state root. A transaction that outgrows it is dropped.
    fn save(&self, state: &Self::State, buffer: &mut [u8]) -> Option<usize>;

    /// The state that [`Self::save`] wrote as `bytes`.
    fn load(&self, bytes: &[u8]) -> Option<Self::State>;

    /// A transaction of the final block with `header` has run. These come in order, and then
    /// [`Self::on_final`].
    fn on_receipt(&mut self, _header: &Header, _transaction: &[u8], _receipt: &Self::Receipt) {}

    /// `block` is final, and has left `state`.
    fn on_final(&mut self, _block: &Block, _transactions: Payload<'_>, _state: &Self::State) {}

    /// A quorum has given a view up, and `leader` now leads `view`.
    fn on_view_change(&mut self, _view: View, _leader: PublicKey) {}

    /// Something has happened that an operator should know of.
    fn on_notice(&mut self, _notice: Notice<'_>) {}
}

/// A rare event.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// Peers no longer had the blocks that this validator lacked, so it took their certified state
    /// at this height. No callbacks come for the blocks up to it.
    Skipped(Height),
    /// A validator has provably misbehaved.
    Evidence(Offence, &'a Evidence<Signature>),
    /// This pending transaction was dropped: validators disagree on its result, or it makes the
    /// state too large.
    Dropped(&'a [u8]),
    /// The application gives another result here than a quorum has certified. The validator
    /// commits nothing more.
    Diverged(Divergence),
    /// A peer has shown a signature of this key that the store does not remember: the store is an
    /// old copy, or the key is in use elsewhere. The validator follows without voting.
    LeaseLost,
}
