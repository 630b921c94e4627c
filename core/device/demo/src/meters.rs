//! The example application: eight meters, each of which adds up numbered readings.
//!
//! Readings are not signed, so a faulty validator could invent one. A real application checks a
//! signature in [`Application::is_valid`].

use quorate_device::quorate_core::codec::{self, Decode, Encode};
use quorate_device::{Application, Block, Height, Notice, Payload, PublicKey, View};

const METERS: usize = 8;
/// The length of the saved state.
pub const STATE_BYTES: u16 = 12 * METERS as u16;

/// The one kind of transaction.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Reading {
    /// Which meter, from 0 to 7.
    pub meter: u8,
    /// Above that of the meter's last reading.
    pub number: u32,
    /// What to add.
    pub amount: u32,
}

impl Reading {
    /// As a transaction.
    pub fn encode(&self) -> [u8; 9] {
        let mut bytes = [0; 9];
        let _fits = codec::encode_into(self, &mut bytes);
        bytes
    }

    fn decode(transaction: &[u8]) -> Option<Self> {
        let reading = codec::decode::<Self, 9>(transaction).ok()?;
        (usize::from(reading.meter) < METERS).then_some(reading)
    }
}

/// One meter's part of the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Meter {
    /// The number of its last reading.
    pub number: u32,
    /// The sum of its readings.
    pub total: u64,
}

/// The application, with what its callbacks have counted since boot.
#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct Meters {
    /// Final blocks.
    pub blocks: u32,
    /// View changes.
    pub view_changes: u32,
    /// The last height at which it took a peer's state.
    pub skipped_to: Height,
}

impl Application for Meters {
    type State = [Meter; METERS];
    /// The meter's new total.
    type Receipt = [u8; 8];

    fn genesis(&self) -> Self::State {
        Self::State::default()
    }

    fn is_valid(&self, transaction: &[u8]) -> bool {
        Reading::decode(transaction).is_some()
    }

    fn is_fresh(&self, state: &Self::State, transaction: &[u8]) -> bool {
        Reading::decode(transaction).is_some_and(|it| it.number > state[it.meter as usize].number)
    }

    fn execute(&self, state: &mut Self::State, _time_ms: u64, transaction: &[u8]) -> [u8; 8] {
        let Some(reading) = Reading::decode(transaction) else { return [0; 8] };
        let meter = &mut state[usize::from(reading.meter)];
        meter.number = reading.number;
        meter.total = meter.total.saturating_add(reading.amount.into());
        meter.total.to_le_bytes()
    }

    fn save(&self, state: &Self::State, buffer: &mut [u8]) -> Option<usize> {
        codec::encode_into(state, buffer).ok().map(<[u8]>::len)
    }

    fn load(&self, bytes: &[u8]) -> Option<Self::State> {
        codec::decode::<_, 256>(bytes).ok()
    }

    fn on_final(&mut self, _block: &Block, _transactions: Payload<'_>, _state: &Self::State) {
        self.blocks += 1;
    }

    fn on_view_change(&mut self, _view: View, _leader: PublicKey) {
        self.view_changes += 1;
    }

    fn on_notice(&mut self, notice: Notice<'_>) {
        if let Notice::Skipped(height) = notice {
            self.skipped_to = height;
        }
    }
}
