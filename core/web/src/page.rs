//! A device whose every part is the page's.

use alloc::vec::Vec;
use core::convert::Infallible;
use core::time::Duration;

use quorate_core::codec::Encode;
use quorate_core::{Ed25519Verifier, Verifier};
use quorate_device::{
    Application, Block, Clock, Device, Header, Notice, Payload, PublicKey, Scheme, Signature, Slot,
    Store, To, Transport, View,
};

use crate::host;
use crate::light::block_summary;

/// Numbered as `Request` in `ts/validator/requests.ts`.
enum Request {
    Sign = 0,
    Send = 1,
    SteadyMs = 2,
    WallMs = 3,
    Read = 4,
    Write = 5,
    Synced = 6,
    IsValid = 7,
    IsFresh = 8,
    Execute = 9,
    Receipt = 10,
    Final = 11,
    ViewChange = 12,
    Notice = 13,
}

impl Request {
    fn ask(self, message: impl Encode) -> Option<Vec<u8>> {
        host::ask(self as u32, &message)
    }

    fn number(self) -> u64 {
        self.ask(()).and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
    }
}

/// The transport, the clock and the store. The page itself stops the validator if a write fails.
pub struct Page;

impl Device for Page {
    type Key = PageKey;
    type Transport = Self;
    type Clock = Self;
    type Store = Self;
    type Application = PageApplication;
    type Buffer = Vec<u8>;
}

#[derive(Clone)]
pub struct PageKey(pub PublicKey);

impl Verifier for PageKey {
    type Key = PublicKey;
    type Signature = Signature;

    fn verify(&self, key: &PublicKey, message: &[u8], signature: &Signature) -> bool {
        Ed25519Verifier.verify(key, message, signature)
    }
}

impl Scheme for PageKey {
    fn public_key(&self) -> PublicKey {
        self.0
    }

    fn sign(&self, message: &[u8]) -> Signature {
        let signature = Request::Sign.ask(message).and_then(|bytes| bytes.try_into().ok());
        assert!(signature.is_some(), "a replica signs only what the key can");
        Signature(signature.unwrap_or([0; 64]))
    }

    fn can_sign(&self, message: &[u8]) -> bool {
        Request::Sign.ask(message).is_some()
    }
}

impl Transport for Page {
    fn send(&mut self, to: To, frame: &[u8]) {
        let peer = match to {
            To::Everyone => None,
            To::Peer(peer) => Some(peer),
        };
        Request::Send.ask((peer, frame));
    }
}

impl Clock for Page {
    fn elapsed(&self) -> Duration {
        Duration::from_millis(Request::SteadyMs.number())
    }

    fn unix_ms(&self) -> u64 {
        Request::WallMs.number()
    }
}

fn kind_and_height(slot: Slot) -> (u8, u64) {
    match slot {
        Slot::Safety => (0, 0),
        Slot::Checkpoint => (1, 0),
        Slot::Block(height) => (2, height),
    }
}

impl Store for Page {
    type Error = Infallible;

    fn read(&mut self, slot: Slot, buffer: &mut [u8]) -> Result<Option<usize>, Infallible> {
        Ok(Request::Read.ask(kind_and_height(slot)).and_then(|record| copy(&record, buffer)))
    }

    fn write(&mut self, slot: Slot, record: &[u8]) -> Result<(), Infallible> {
        Request::Write.ask((kind_and_height(slot), record));
        Ok(())
    }

    fn sync(&mut self) -> Result<bool, Infallible> {
        Ok(Request::Synced.ask(()).is_some())
    }
}

fn copy(bytes: &[u8], buffer: &mut [u8]) -> Option<usize> {
    buffer.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(bytes.len())
}

pub struct PageApplication {
    pub first_state: Vec<u8>,
}

impl Application for PageApplication {
    /// `None` once the page's `execute` has thrown. That can't be saved, so the leader drops the
    /// transaction, and nobody votes for a block that holds it.
    type State = Option<Vec<u8>>;
    type Receipt = Vec<u8>;

    fn genesis(&self) -> Self::State {
        Some(self.first_state.clone())
    }

    fn is_valid(&self, transaction: &[u8]) -> bool {
        Request::IsValid.ask(transaction).is_some()
    }

    fn is_fresh(&self, state: &Self::State, transaction: &[u8]) -> bool {
        state.as_deref().and_then(|state| Request::IsFresh.ask((state, transaction))).is_some()
    }

    fn execute(&self, state: &mut Self::State, time_ms: u64, transaction: &[u8]) -> Vec<u8> {
        let ask = |before: Vec<u8>| Request::Execute.ask((&before[..], transaction, time_ms));
        let answer = state.take().and_then(ask).unwrap_or_default();
        let Ok((after, receipt)) = host::split::<&[u8]>(&answer) else { return Vec::new() };
        *state = Some(after.to_vec());
        receipt.to_vec()
    }

    fn save(&self, state: &Self::State, buffer: &mut [u8]) -> Option<usize> {
        copy(state.as_deref()?, buffer)
    }

    fn load(&self, bytes: &[u8]) -> Option<Self::State> {
        Some(Some(bytes.to_vec()))
    }

    fn on_receipt(&mut self, _: &Header, transaction: &[u8], receipt: &Vec<u8>) {
        Request::Receipt.ask((transaction, &receipt[..]));
    }

    fn on_final(&mut self, block: &Block, _: Payload<'_>, state: &Self::State) {
        Request::Final.ask((block_summary(block), state.as_deref().unwrap_or_default()));
    }

    fn on_view_change(&mut self, view: View, leader: PublicKey) {
        Request::ViewChange.ask((view, leader));
    }

    fn on_notice(&mut self, notice: Notice<'_>) {
        match notice {
            Notice::Skipped(height) => Request::Notice.ask((0u8, height)),
            Notice::Evidence(_, evidence) => {
                Request::Notice.ask((1u8, evidence.offender, evidence))
            }
            Notice::Dropped(transaction) => Request::Notice.ask((2u8, transaction)),
            Notice::Diverged(divergence) => Request::Notice.ask((3u8, divergence.height)),
            Notice::LeaseLost => Request::Notice.ask(4u8),
        };
    }
}
