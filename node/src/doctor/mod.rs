//! Says why a node does not commit, and what to do. `docs/doctor.md` lists the findings.

mod comparison;
mod disk;
mod links;
mod running;
mod stopped;
#[cfg(test)]
mod tests;

pub use comparison::{Sighting, compare};
pub use running::Symptoms;
pub use stopped::examine_stopped;

use quorate_core::PublicKey;

use crate::api::json::{Finding, Severity, Trouble};

const DIVERGED_REMEDY: &str = "Run the same release as the other nodes. Then stop this node, \
    remove data/state from its home and start it: it rebuilds the state from its log. Never \
    remove data/log.";
const GENESIS_REMEDY: &str = "Compare `genesis_hash` in `quorate ops status` on each node. On the \
    odd one, put the network's genesis.json in place and move the data folder away. A validator \
    then needs `quorate validators readmit`.";
const CLOCK_REMEDY: &str =
    "Set the wrong clock, and keep it right with NTP: see `timedatectl status` on that machine.";

impl Finding {
    pub(crate) fn error(code: Trouble, cause: impl ToString, remedy: impl ToString) -> Self {
        let (cause, remedy) = (cause.to_string(), remedy.to_string());
        Self { code, severity: Severity::Error, peer: None, cause, remedy }
    }

    fn warning(code: Trouble, cause: impl ToString, remedy: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, cause, remedy) }
    }

    fn about(self, peer: PublicKey) -> Self {
        Self { peer: Some(peer), ..self }
    }
}

/// How a clock stands that is `offset_ms` ahead of another, as in "3.0 s behind".
fn skew(offset_ms: i64) -> String {
    let side = if offset_ms > 0 { "ahead of" } else { "behind" };
    format!("{:.1} s {side}", offset_ms.unsigned_abs() as f64 / 1e3)
}
