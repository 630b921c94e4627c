//! The core's data, checks and timers. `core/sim` tests the rules.

mod aggregation;
mod codec;
mod committee;
mod evidence;
mod host;
mod light;
mod light_bls;
mod merkle;
mod pacer;
mod pinned;
mod samples;
mod validators;
