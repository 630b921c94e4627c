//! An application in a few lines: write its [`Rules`], and [`install`] supplies signed
//! transactions, an authenticated state on disk, queries and snapshots. `docs/embedding.md` is the
//! guide.

mod call;
mod machine;
pub mod receipt;
mod state;

pub use call::sign_call;
pub use machine::install;
use quorate_core::{Height, PublicKey};
use serde::de::DeserializeOwned;
pub use state::{Read, State};

/// Who makes a call, and in which block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The key that signed it.
    pub key: PublicKey,
    /// The block's height.
    pub height: Height,
    /// The block's time, in milliseconds since 1970.
    pub time_ms: u64,
}

/// What an application does with calls and queries.
pub trait Rules: Send + Sync + 'static {
    /// What a transaction says, as JSON. One that does not parse is refused before it is ordered.
    type Call: DeserializeOwned;

    /// Runs a call once. An error takes back its writes, and is the reason in its receipt.
    ///
    /// Every node must do the same: use no clock, no randomness and no order of a `HashMap`. A
    /// panic stops every node that runs the call.
    fn execute(&self, call: Self::Call, caller: Caller, state: &mut State) -> Result<(), String>;

    /// Answers `GET /v1/app/{path}` from the state after one block, which the next waits for.
    /// `None` is a 404.
    fn query(&self, path: &str, state: &mut Read) -> Option<serde_json::Value>;
}
