//! The API's requests and replies, for the server and for clients.

mod application;
pub mod batch;
mod block;
mod conduct;
mod diagnosis;
mod hex_text;
mod lanes;
mod light;
mod names;
mod page;
mod problem;
mod rbc;
mod snapshots;
mod staking;
mod state;
mod status;
mod sync;
mod transaction;
mod validators;
pub mod vote_signature;

pub use application::{AppQuery, AppReply};
pub use block::{
    Aggregate, BlockEvent, BlockHeader, BlockOutcome, BlockReply, CommitCertificate, EventsQuery,
    ValidatorKeys, ViewChangeEvent, Vote,
};
pub use conduct::{
    EpochParticipation, OffencesQuery, OffencesReply, ParticipationQuery, ParticipationReply,
    RecordedOffence, ValidatorParticipation,
};
pub use diagnosis::{ActivityReply, DiagnosisReply, Finding, PastViewChange, Severity, Trouble};
pub use hex_text::HexText;
pub use lanes::{
    BareBlock, DataspacePart, EpochChange, LaneBlockReply, LaneBlocksQuery, LaneBlocksReply,
    LanePart, LaneReport, LanesReply, RELAY_VERSION, RelayEnvelope, RelaySignature,
    RelayedSettlement,
};
pub use light::ProofQuery;
pub use names::{NamePageQuery, NameQuery, SignedEvents, VotersReply};
pub use page::{
    BlockTransactionsReply, BlocksQuery, BlocksReply, DEFAULT_PAGE, ListedBlock, ListedTransaction,
    MAX_PAGE, PageQuery,
};
pub use problem::{Code, Problem};
pub use quorate_ledger::amount;
pub use rbc::{
    Backlog, DataspaceBacklog, LaneBacklog, RbcReply, RbcSession, RbcSessionsReply, RbcStage,
    SessionLane,
};
pub use snapshots::{HeldSnapshot, SnapshotDownload, SnapshotsReply};
pub use staking::{CandidatesQuery, StakingQuery};
pub use state::{
    AccountReply, CatalogQuery, CatalogReply, Consistency, KvReply, ReadQuery, SettlementJson,
    StateProof,
};
pub use status::{
    CollectorsReply, ConsensusReply, EvidenceReply, HealthReply, PeerReply, ReadyQuery, Role,
    StatusReply, ViewCollectors,
};
pub use sync::{SyncReply, SyncSourceReply};
pub use transaction::{
    BatchEntry, BatchQuery, BatchReply, Receipt, Results, SubmitQuery, TransactionReply,
    TransactionStatus, Wait,
};
pub use validators::{NodeReport, ReadmissionReply, ValidatorsReply};
