//! The calls of `ts/validator/validator.ts`. A refusal by any of them has stopped the validator.

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec;
use core::time::Duration;

use quorate_device::{
    BadFrame, Digest, Genesis, Limits, Parts, PublicKey, Rejected, Timing, Validator, ValidatorSet,
};

use crate::host::{Kept, Refused, export, give, give_value, split};
use crate::page::{Page, PageApplication, PageKey};

const MAX_VALIDATORS: usize = 64;

static VALIDATOR: Kept<Box<Validator<Page, MAX_VALIDATORS>>> = Kept::new();

export!(
    validator_chain,
    validator_open,
    validator_initialise,
    validator_start,
    validator_override,
    validator_stop,
    validator_poll,
    validator_link,
    validator_receive,
    validator_submit,
    validator_status,
    validator_state,
);

/// A genesis, and its first state.
fn read_genesis(input: &[u8]) -> Result<(Genesis<MAX_VALIDATORS>, &[u8]), Refused> {
    let ((chain_id, payload_bytes, state_bytes, max_clock_drift_ms, state), keys) = split(input)?;
    let validators = ValidatorSet::new(keys.as_chunks().0.iter().copied().map(PublicKey))?;
    let limits = Limits { payload_bytes, state_bytes };
    Ok((Genesis { chain_id, validators, limits, max_clock_drift_ms }, state))
}

fn validator_chain(input: &[u8]) -> Result<(), Refused> {
    let (genesis, state) = read_genesis(input)?;
    give_value(&genesis.begin(Digest::of(state)).0.genesis);
    Ok(())
}

fn validator_open(input: &[u8]) -> Result<(), Refused> {
    let ((key, times), rest): ((_, [u64; 4]), _) = split(input)?;
    let [view_timeout, max_view_timeout, min_block_time, heartbeat] =
        times.map(Duration::from_millis);
    let heartbeat = Some(heartbeat).filter(|gap| !gap.is_zero());
    let timing = Timing { view_timeout, max_view_timeout, min_block_time, heartbeat };
    let (genesis, state) = read_genesis(rest)?;
    let parts = Parts {
        key: PageKey(key),
        transport: Page,
        clock: Page,
        store: Page,
        application: PageApplication { first_state: state.to_vec() },
        buffer: vec![0; genesis.limits.buffer_bytes(genesis.validators.size())],
    };
    VALIDATOR.set(Box::new(Validator::new(genesis, timing, parts)));
    Ok(())
}

fn validator_initialise(_: &[u8]) -> Result<(), Refused> {
    Ok(VALIDATOR.with(|validator| validator.initialise())??)
}

fn validator_start(_: &[u8]) -> Result<(), Refused> {
    Ok(VALIDATOR.with(|validator| validator.start())??)
}

fn validator_override(_: &[u8]) -> Result<(), Refused> {
    Ok(VALIDATOR.with(|validator| validator.start_overriding_lost_lease())??)
}

fn validator_stop(_: &[u8]) -> Result<(), Refused> {
    Ok(VALIDATOR.with(|validator| validator.stop())??)
}

fn validator_poll(_: &[u8]) -> Result<(), Refused> {
    Ok(VALIDATOR.with(|validator| validator.poll())??)
}

fn validator_link(input: &[u8]) -> Result<(), Refused> {
    let ((peer, up), _) = split(input)?;
    Ok(VALIDATOR.with(|validator| validator.link(peer, up))??)
}

fn validator_receive(input: &[u8]) -> Result<(), Refused> {
    let (peer, frame) = split(input)?;
    if let Err(fault) = VALIDATOR.with(|validator| validator.receive(peer, frame))?? {
        let code =
            if matches!(fault, BadFrame::Undecodable(_)) { "undecodable" } else { "refused" };
        give_verdict(code, &fault.to_string());
    }
    Ok(())
}

fn validator_submit(transaction: &[u8]) -> Result<(), Refused> {
    if let Err(rejected) = VALIDATOR.with(|validator| validator.submit(transaction))?? {
        let code = match rejected {
            Rejected::TooLarge(_) | Rejected::Invalid => "invalid",
            Rejected::Stale => "stale",
            // Only for the moment that it takes to store a peer's state.
            Rejected::Full | Rejected::Stopped => "busy",
        };
        give_verdict(code, &rejected.to_string());
    }
    Ok(())
}

/// Why the input was turned down, by a validator that goes on.
fn give_verdict(code: &str, reason: &str) {
    give_value(&(code, reason));
}

fn validator_status(_: &[u8]) -> Result<(), Refused> {
    VALIDATOR.with(|validator| {
        let status = validator.status().map(|it| (it.view, it.height, it.leader, it.standing));
        give_value(&(status, validator.deadline().map(|due| due.as_millis() as u64)));
    })
}

fn validator_state(_: &[u8]) -> Result<(), Refused> {
    VALIDATOR.with(|validator| give(validator.state().as_deref().unwrap_or_default()))
}
