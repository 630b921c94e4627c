//! The actors of a quorate node, and the traits for its application, transport and storage.

mod accuser;
mod application;
mod block_sync;
mod clock;
mod consensus;
mod counters;
mod environment;
mod epochs;
mod executor;
mod fatal;
mod handlers;
mod keys;
mod lanes;
mod limits;
pub mod log;
mod mempool;
pub mod messages;
mod node;
mod pacemaker;
mod payload;
mod rate;
mod rbc;
mod relay;
pub mod replace;
mod report;
mod router;
mod runtime;
mod settings;
pub mod snapshot;
mod storage;
mod store;
mod transport;
mod turns;
pub mod wire;
mod wiring;

use quorate_core::codec::{self, Encode};

pub use application::{
    Admission, Application, Execution, Readmission, Rejection, StateChunks, StateTip,
};
pub use block_sync::{SyncSource, SyncStatus};
pub use clock::{Clock, system_time_ms};
pub use counters::{Counter, Counters};
pub use epochs::EpochEnd;
pub use fatal::Fatal;
pub use keys::{Keyring, Validator, VoteSignature};
pub use lanes::{
    CHUNK_BYTES, DataspaceId, Lane, LaneId, LaneSummary, Route, Routing, SingleLane, lane_of_each,
};
pub use limits::Limits;
pub use node::{Node, Parts};
pub use payload::{
    ExecutedBlock, Payload, Receipt, Transaction, join_receipts, receipts_root,
    transaction_receipts_root,
};
pub use rate::Rate;
pub use rbc::{BroadcastStatus, Chunk, Code, Coded, SessionStatus};
pub use relay::{RelayClaim, RelayCommittee};
pub use report::{
    Accepted, Accusation, ConsensusStatus, Event, LaneStatus, LaneTotals, NotReady, PeerStatus,
    PoolStatus, Role, Tip,
};
pub use runtime::Placement;
pub use settings::Settings;
pub use storage::{Archive, BlockSummary, Commit, CommitProof, Outcome, Recovered, Storage};
pub use transport::{Channel, Inbound, Inbox, PROTOCOL_VERSION, Permit, Transport};

/// The largest validator set that a server handles.
pub const MAX_VALIDATORS: usize = 128;

/// A node's secret key, with the verifier for votes.
pub type Keys = dyn Keyring;
/// The core's certificate, at a server's capacity.
pub type Certificate = quorate_core::Certificate<VoteSignature, MAX_VALIDATORS>;
/// The core's validator set, at a server's capacity.
pub type ValidatorSet = quorate_core::ValidatorSet<Validator, MAX_VALIDATORS>;
/// The core's epoch, at a server's capacity.
pub type EpochInfo = quorate_core::EpochInfo<Validator, MAX_VALIDATORS>;
/// The core's safety record, at a server's capacity.
pub type Safety = quorate_core::Safety<VoteSignature, MAX_VALIDATORS>;
/// The core's evidence, with a server's signatures.
pub type Evidence = quorate_core::Evidence<VoteSignature>;

/// The [canonical encoding](codec) of `value`.
pub fn to_bytes(value: &(impl Encode + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    codec::encode(value, |piece| bytes.extend_from_slice(piece));
    bytes
}
