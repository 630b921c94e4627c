//! The routes that take one plain `GET`.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use quorate_core::{Digest, Height, PublicKey};
use quorate_ledger::{AccountStake, CandidatePage, SetView, StakingOverview};
use reqwest::Method;

use super::{Client, Endpoint, Result, key_segment};
use crate::api::json::{
    AccountReply, ActivityReply, AppQuery, AppReply, BlockReply, BlockTransactionsReply,
    BlocksQuery, BlocksReply, CandidatesQuery, CatalogReply, CollectorsReply, ConsensusReply,
    DiagnosisReply, EpochChange, HealthReply, KvReply, LaneBlocksQuery, LaneBlocksReply,
    LanesReply, OffencesQuery, OffencesReply, PageQuery, ParticipationQuery, ParticipationReply,
    RbcReply, RbcSessionsReply, ReadQuery, ReadmissionReply, RelayEnvelope, SnapshotsReply,
    StakingQuery, StatusReply, TransactionReply, ValidatorsReply,
};

impl Client {
    /// `GET /v1/status`.
    pub async fn status(&self) -> Result<StatusReply> {
        self.get("/v1/status", &()).await
    }

    /// `GET /v1/consensus/status`.
    pub async fn consensus(&self) -> Result<ConsensusReply> {
        self.get("/v1/consensus/status", &()).await
    }

    /// `GET /v1/consensus/activity`.
    pub async fn activity(&self) -> Result<ActivityReply> {
        self.get("/v1/consensus/activity", &()).await
    }

    /// `GET /v1/diagnosis`.
    pub async fn diagnosis(&self) -> Result<DiagnosisReply> {
        self.get("/v1/diagnosis", &()).await
    }

    /// `GET /v1/snapshots`.
    pub async fn snapshots(&self) -> Result<SnapshotsReply> {
        self.get("/v1/snapshots", &()).await
    }

    /// `GET /v1/consensus/collectors`.
    pub async fn collectors(&self) -> Result<CollectorsReply> {
        self.get("/v1/consensus/collectors", &()).await
    }

    /// `GET /v1/consensus/participation`.
    pub async fn participation(&self, query: ParticipationQuery) -> Result<ParticipationReply> {
        self.get("/v1/consensus/participation", &query).await
    }

    /// `GET /v1/evidence`.
    pub async fn offences(&self, query: OffencesQuery) -> Result<OffencesReply> {
        self.get("/v1/evidence", &query).await
    }

    /// `GET /v1/consensus/lanes`.
    pub async fn lanes(&self) -> Result<LanesReply> {
        self.get("/v1/consensus/lanes", &()).await
    }

    /// `GET /v1/lanes/{lane}/blocks`, by the lane's alias or id.
    pub async fn lane_blocks(&self, lane: &str, query: LaneBlocksQuery) -> Result<LaneBlocksReply> {
        let lane = utf8_percent_encode(lane, NON_ALPHANUMERIC);
        self.get(&format!("/v1/lanes/{lane}/blocks"), &query).await
    }

    /// `GET /v1/lanes/{lane}/relay/{height}`, by the lane's alias or id.
    pub async fn relay(&self, lane: &str, height: Height) -> Result<RelayEnvelope> {
        let lane = utf8_percent_encode(lane, NON_ALPHANUMERIC);
        self.get(&format!("/v1/lanes/{lane}/relay/{height}"), &()).await
    }

    /// `GET /v1/validators`.
    pub async fn validators(&self) -> Result<ValidatorsReply> {
        self.get("/v1/validators", &()).await
    }

    /// `GET /v1/validators/readmission`.
    pub async fn readmission(&self) -> Result<ReadmissionReply> {
        self.get("/v1/validators/readmission", &()).await
    }

    /// `GET /v1/epochs/{epoch}`.
    pub async fn epoch(&self, epoch: u64) -> Result<EpochChange> {
        self.get(&format!("/v1/epochs/{epoch}"), &()).await
    }

    /// `GET /v1/consensus/rbc`.
    pub async fn rbc(&self) -> Result<RbcReply> {
        self.get("/v1/consensus/rbc", &()).await
    }

    /// `GET /v1/consensus/rbc/sessions`.
    pub async fn rbc_sessions(&self, query: PageQuery) -> Result<RbcSessionsReply> {
        self.get("/v1/consensus/rbc/sessions", &query).await
    }

    /// `GET /livez`.
    pub async fn live(&self) -> Result<()> {
        self.get::<HealthReply>("/livez", &()).await.map(drop)
    }

    /// `GET /openapi.json`.
    pub async fn description(&self) -> Result<serde_json::Value> {
        self.get("/openapi.json", &()).await
    }

    /// `GET /readyz`. The error says why a node is not ready.
    pub async fn ready(&self) -> Result<()> {
        self.get::<HealthReply>("/readyz", &()).await.map(drop)
    }

    /// `GET /metrics`.
    pub async fn metrics(&self) -> Result<String> {
        let request = |node: &Endpoint| node.request(Method::GET, "/metrics");
        self.call(request, String::from_utf8).await
    }

    /// `GET /v1/blocks`. The reply's `next` is the `before` of the next page.
    pub async fn blocks(&self, query: BlocksQuery) -> Result<BlocksReply> {
        self.get("/v1/blocks", &query).await
    }

    /// `GET /v1/blocks/{height}/transactions`. The reply's `next` is the `from` of the next page.
    pub async fn block_transactions(
        &self,
        height: Height,
        query: PageQuery,
    ) -> Result<BlockTransactionsReply> {
        self.get(&format!("/v1/blocks/{height}/transactions"), &query).await
    }

    /// `GET /v1/blocks/{height}`.
    pub async fn block(&self, height: Height) -> Result<BlockReply> {
        self.get(&format!("/v1/blocks/{height}"), &()).await
    }

    /// `GET /v1/transactions/{id}`.
    pub async fn transaction(&self, id: Digest) -> Result<TransactionReply> {
        self.get(&format!("/v1/transactions/{id}"), &()).await
    }

    /// `GET /v1/kv/{key}`. An absent key is an error, of which [`Lookup::of`](super::Lookup::of) makes a value.
    pub async fn kv(&self, key: &str, query: ReadQuery) -> Result<KvReply> {
        self.get(&format!("/v1/kv/{}", key_segment(key)?), &query).await
    }

    /// `GET /v1/accounts/{id}`. An absent account is as an [absent key](Self::kv).
    pub async fn account(&self, id: PublicKey, query: ReadQuery) -> Result<AccountReply> {
        self.get(&format!("/v1/accounts/{id}"), &query).await
    }

    /// `GET /v1/catalog`.
    pub async fn catalog(&self, query: ReadQuery) -> Result<CatalogReply> {
        self.get("/v1/catalog", &query).await
    }

    /// `GET /v1/app/{path}`. A path with no answer is as an [absent key](Self::kv).
    pub async fn app(&self, path: &str, query: AppQuery) -> Result<AppReply> {
        self.get(&format!("/v1/app/{}", key_segment(path)?), &query).await
    }

    /// `GET /v1/staking`.
    pub async fn staking(&self, query: StakingQuery) -> Result<StakingOverview> {
        self.get("/v1/staking", &query).await
    }

    /// `GET /v1/staking/candidates`.
    pub async fn candidates(&self, query: CandidatesQuery) -> Result<CandidatePage> {
        self.get("/v1/staking/candidates", &query).await
    }

    /// `GET /v1/staking/accounts/{id}`.
    pub async fn stake_of(&self, id: PublicKey, query: StakingQuery) -> Result<AccountStake> {
        self.get(&format!("/v1/staking/accounts/{id}"), &query).await
    }

    /// `GET /v1/staking/validators`.
    pub async fn elected(&self, query: StakingQuery) -> Result<SetView> {
        self.get("/v1/staking/validators", &query).await
    }

    /// `GET /v1/staking/next`.
    pub async fn likely_next(&self, query: StakingQuery) -> Result<SetView> {
        self.get("/v1/staking/next", &query).await
    }
}
