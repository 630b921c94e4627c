//! What shows only when nodes are set side by side, which they can't do without a link.

use quorate_core::Digest;

use super::{CLOCK_REMEDY, GENESIS_REMEDY, skew};
use crate::api::json::{Finding, Trouble};

/// One node, as seen from outside.
pub struct Sighting {
    /// Its home or URL.
    pub name: String,
    pub genesis: Digest,
    /// How far its clock is ahead of this machine's, at the least and at the most.
    pub clock_offset_ms: (i64, i64),
    pub max_clock_drift_ms: u64,
}

/// How `node` differs from the most of `all`, which include it.
pub fn compare(node: &Sighting, all: &[&Sighting]) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(other) = outvoted(node, all, |one, other| one.genesis == other.genesis) {
        let cause = format!(
            "This node has another genesis than {}: its hash is {}, not {}.",
            other.name, node.genesis, other.genesis
        );
        findings.push(Finding::error(Trouble::OtherGenesis, cause, GENESIS_REMEDY));
    }
    let agree = |one: &Sighting, other: &Sighting| {
        lead_ms(one, other).unsigned_abs() <= node.max_clock_drift_ms
    };
    if let Some(other) = outvoted(node, all, agree) {
        let (skew, other) = (skew(lead_ms(node, other)), &other.name);
        let cause = format!("This node's clock is {skew} that of {other}.");
        findings.push(Finding::warning(Trouble::ClockSkew, cause, CLOCK_REMEDY));
    }
    findings
}

/// A node that differs from `node`, and has at least as many on its side.
fn outvoted<'a>(
    node: &Sighting,
    all: &[&'a Sighting],
    agree: impl Fn(&Sighting, &Sighting) -> bool,
) -> Option<&'a Sighting> {
    let side = |one: &Sighting| all.iter().filter(|other| agree(one, other)).count();
    let own = side(node);
    all.iter().copied().find(|other| !agree(node, other) && side(other) >= own)
}

/// The least by which the clock of `one` is ahead, or negative if it is behind. A slow reply widens
/// a range, and so is never taken for skew.
fn lead_ms(one: &Sighting, other: &Sighting) -> i64 {
    let ((least, most), (other_least, other_most)) = (one.clock_offset_ms, other.clock_offset_ms);
    least.saturating_sub(other_most).max(0) + most.saturating_sub(other_least).min(0)
}
