//! What each device is given before its first boot: a page of settings, then an initialised store.

use core::time::Duration;

use quorate_device::quorate_core::codec::{self, Encode, List};
use quorate_device::{Genesis, Limits, PublicKey, Timing, ValidatorSet};

use crate::meters;

/// The chain's sizes.
pub const LIMITS: Limits = Limits { payload_bytes: 256, state_bytes: meters::STATE_BYTES };
/// Where the store begins, after the settings.
pub const STORE_AT: usize = 4096;
/// The store has this many sectors.
pub const SECTORS: usize = 4;
/// The first byte of the settings.
pub const VERSION: u8 = 1;

/// The timeouts, for a slow processor on a slow link.
pub const TIMING: Timing = Timing {
    view_timeout: Duration::from_secs(2),
    max_view_timeout: Duration::from_secs(60),
    min_block_time: Duration::ZERO,
    heartbeat: None,
};

/// The least sector that suits a set of that many `validators`, as a power of two.
pub const fn sector_bytes(validators: usize) -> usize {
    (3 * LIMITS.record_bytes(validators) + 256).next_power_of_two()
}

/// One device's settings.
#[derive(Clone, Encode)]
pub struct Settings<const N: usize> {
    /// Its secret key.
    pub seed: [u8; 32],
    /// Stops its clock, so that timers add nothing to a count of instructions.
    pub still_clock: bool,
    /// The validators, in order.
    pub validators: List<PublicKey, N>,
}

impl<const N: usize> Settings<N> {
    /// The settings at the start of `page`.
    pub fn decode(page: &[u8]) -> Option<Self> {
        let (seed, rest) = codec::strip_version(page, VERSION).ok()?.split_first_chunk()?;
        let [still_clock, count, 0, keys @ ..] = rest else { return None };
        let keys = keys.as_chunks().0.get(..usize::from(*count)).filter(|keys| keys.len() <= N)?;
        let validators = keys.iter().copied().map(PublicKey).collect();
        Some(Self { seed: *seed, still_clock: *still_clock != 0, validators })
    }

    /// The chain of these validators.
    pub fn genesis(&self) -> Option<Genesis<N>> {
        Some(Genesis {
            chain_id: "meters".parse().ok()?,
            validators: ValidatorSet::new(self.validators.iter().copied()).ok()?,
            limits: LIMITS,
            max_clock_drift_ms: 600_000,
        })
    }
}
