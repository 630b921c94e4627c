//! Which handler answers which request. `/openapi.json` is made from the same table.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{Method, Uri};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Json, Router, routing};
use serde_json::json;

use super::error::ApiError;
use super::json::Code;
use super::openapi::{Operation, Reply, Signature, description};
use super::{
    Api, activity, blocks, collectors, conduct, dashboard, diagnosis, events, lanes, light,
    metrics, names, rbc, reads, relay, snapshots, staking, status, transactions, validators,
};

const BYTES: &str = "application/octet-stream";

pub(super) fn all() -> Vec<Route> {
    vec![
        post("/v1/transactions", "submitTransaction", transactions::submit_one)
            .about("Submit one signed transaction. Sending it again is harmless."),
        post("/v1/transactions/batch", "submitBatch", transactions::submit_batch)
            .about("Submit many transactions, each after its length as 4 little-endian bytes."),
        get("/v1/transactions/{id}", "getTransaction", transactions::status)
            .about("A transaction's status and receipt."),
        get("/v1/blocks", "listBlocks", blocks::list).about("A page of blocks, newest first."),
        get("/v1/blocks/{height}", "getBlock", blocks::block)
            .about("A block with its certificate. Height 0 is genesis."),
        get("/v1/blocks/{height}/transactions", "listBlockTransactions", blocks::transactions)
            .about("A page of a block's transactions, with their receipts."),
        get("/v1/kv/{*key}", "getKey", reads::key).about("A key of the ledger."),
        get("/v1/accounts/{id}", "getAccount", reads::account).about("An account of the ledger."),
        get("/v1/app/{*path}", "queryApplication", super::application::query)
            .about("The answer of a `custom` application."),
        get("/v1/catalog", "getCatalog", reads::catalog)
            .about("The lanes, the dataspaces and the routing policy."),
        get("/v1/names/{domain}", "getName", names::resolve)
            .about("Who owns a domain, with its claims, its votes and the quorum that it needs."),
        get("/v1/names", "listNames", names::page).about("A page of all claims and votes."),
        post("/v1/name-events", "submitNameEvents", names::submit)
            .about("Submit one signed transaction of claims and votes, written as JSON."),
        get("/v1/voters", "getVoters", names::voters)
            .about("The voters on domain names, and the policy."),
        get("/v1/validators", "getValidators", validators::list)
            .about("The validators and the nodes around them, with the limits."),
        get("/v1/validators/readmission", "getReadmission", validators::readmission)
            .about("On a mute validator, the number that its request for readmission must carry."),
        get("/v1/staking", "getStaking", staking::overview)
            .about("The rules and totals of staking, on a chain in the mode `npos`."),
        get("/v1/staking/candidates", "listCandidates", staking::candidates)
            .about("A page of the candidates."),
        get("/v1/staking/accounts/{id}", "getAccountStake", staking::account)
            .about("An account's stake."),
        get("/v1/staking/validators", "getElectedSet", staking::validators)
            .about("The validators with their backing."),
        get("/v1/staking/next", "getLikelyNextSet", staking::next)
            .about("A forecast of the next election."),
        route(Method::GET, "/v1/events", "followEvents", events::subscribe)
            .about("Follow blocks, with no gaps, and view changes.")
            .described_by(events::describe),
        get("/v1/status", "getStatus", status::node)
            .about("The chain, its limits and this node's last block."),
        get("/v1/consensus/status", "getConsensusStatus", status::consensus)
            .about("The leader, peers, evidence and warnings."),
        get("/v1/consensus/activity", "getActivity", activity::totals)
            .about("Totals of blocks, transactions and latency, and the latest view changes."),
        get("/v1/diagnosis", "getDiagnosis", diagnosis::findings)
            .about("What is wrong, and what to do."),
        get("/v1/consensus/collectors", "getCollectors", collectors::status)
            .about("Who receives votes."),
        get("/v1/consensus/participation", "getParticipation", conduct::participation)
            .about("Each validator's record of proposals and votes."),
        get("/v1/evidence", "listEvidence", conduct::offences)
            .about("A page of the offences that the chain has recorded."),
        get("/v1/consensus/lanes", "getLanes", lanes::status).about("How each lane is doing."),
        get("/v1/lanes/{lane}/blocks", "listLaneBlocks", lanes::blocks)
            .about("A page of one lane's history, by the lane's alias or id."),
        get("/v1/lanes/{lane}/relay/{height}", "getRelayEnvelope", relay::envelope)
            .about("A lane's part of a block, signed by its relay committee."),
        get("/v1/epochs/{epoch}", "getEpoch", relay::epoch).about("The proof of an epoch's start."),
        get_as(BYTES, "/v1/light/epochs/{epoch}", "proveEpoch", light::epoch)
            .about("For a light client: how an epoch began."),
        get_as(BYTES, "/v1/light/blocks/{height}", "proveBlock", light::block)
            .about("For a light client: a certified block, by its height or as `latest`.")
            .narrowed("height", "^(latest|[1-9][0-9]{0,18})$"),
        get_as(BYTES, "/v1/light/transactions/{id}", "proveTransaction", light::transaction)
            .about("For a light client: a committed transaction and its receipt."),
        get_as(BYTES, "/v1/light/kv/{*key}", "proveKey", light::key)
            .about("For a light client: a key's value, or its absence."),
        get_as(BYTES, "/v1/light/accounts/{id}", "proveAccount", light::account)
            .about("For a light client: an account's balance, or its absence."),
        get("/v1/consensus/rbc", "getRbc", rbc::status)
            .about("The reliable broadcast's store, backlog and counters."),
        get("/v1/consensus/rbc/sessions", "listRbcSessions", rbc::sessions)
            .about("A page of the reliable broadcast's sessions."),
        get("/v1/snapshots", "getSnapshots", snapshots::status)
            .about("The snapshots that the node holds or is fetching."),
        get("/livez", "checkLive", status::live).about("Whether the process runs."),
        get("/readyz", "checkReady", status::ready)
            .about("503 while starting, behind, diverged or without a quorum."),
        get_as("text/plain", "/metrics", "getMetrics", metrics::scrape)
            .about("Metrics for Prometheus."),
        get("/openapi.json", "getDescription", async || Json(description()))
            .about("This description."),
        get_as("text/html", "/", "getDashboard", dashboard::page).about("The dashboard."),
        get_as("*/*", "/dashboard/{file}", "getDashboardFile", dashboard::file)
            .about("One of the dashboard's scripts, styles and icons."),
    ]
}

/// Adds to a route's description.
type Describer = Box<dyn Fn(&mut Operation)>;

pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    /// What generated clients call it.
    pub name: &'static str,
    pub summary: &'static str,
    pub describers: Vec<Describer>,
    handler: MethodRouter<Arc<Api>>,
}

/// A route whose reply is yet to be described.
fn route<H, T: 'static, A: 'static>(
    method: Method,
    path: &'static str,
    name: &'static str,
    handler: H,
) -> Route
where
    H: Handler<T, Arc<Api>> + Signature<A>,
{
    let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
    let (handler, describers) = (on(filter, handler), Vec::new());
    Route { method, path, name, summary: "", describers, handler }.described_by(H::describe_inputs)
}

fn get<H, T: 'static, A: 'static>(path: &'static str, name: &'static str, handler: H) -> Route
where
    H: Handler<T, Arc<Api>> + Signature<A, Output: Reply + 'static>,
{
    route(Method::GET, path, name, handler).described_by(H::Output::describe)
}

fn post<H, T: 'static, A: 'static>(path: &'static str, name: &'static str, handler: H) -> Route
where
    H: Handler<T, Arc<Api>> + Signature<A, Output: Reply + 'static>,
{
    route(Method::POST, path, name, handler).described_by(H::Output::describe)
}

/// A route whose reply is not JSON.
fn get_as<H, T: 'static, A: 'static>(
    media_type: &'static str,
    path: &'static str,
    name: &'static str,
    handler: H,
) -> Route
where
    H: Handler<T, Arc<Api>> + Signature<A>,
{
    route(Method::GET, path, name, handler)
        .described_by(move |operation| operation.reply(200, "Success.", media_type, json!({})))
}

impl Route {
    fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    /// Gives the pattern of a parameter that the handler takes as any text.
    fn narrowed(self, name: &'static str, pattern: &'static str) -> Self {
        self.described_by(move |operation| operation.narrow(name, pattern))
    }

    fn described_by(mut self, describe: impl Fn(&mut Operation) + 'static) -> Self {
        self.describers.push(Box::new(describe));
        self
    }
}

/// The API of a node that has started.
pub(super) fn running(api: Arc<Api>) -> Router {
    let mut router = Router::new();
    for Route { method: allowed, path, handler, .. } in all() {
        let wrong_method = async move |method: Method, uri: Uri| {
            let detail = format!("{} takes {allowed}, not {method}", uri.path());
            ApiError::new(Code::MethodNotAllowed, detail)
        };
        router = router.route(path, handler.fallback(wrong_method));
    }
    let unknown = async |uri: Uri| {
        let detail = format!("there is no route {}; /openapi.json lists them", uri.path());
        ApiError::new(Code::UnknownRoute, detail)
    };
    router.fallback(unknown).with_state(api)
}

/// The API while the node opens its data, so that a long recovery is not taken for a hang.
pub(super) fn starting() -> Router {
    let not_yet = async || ApiError::new(Code::Unavailable, "starting: opening the data folder");
    Router::new()
        .route("/livez", routing::get(status::live).fallback(not_yet))
        .route("/", routing::get(dashboard::page).fallback(not_yet))
        .route("/dashboard/{file}", routing::get(dashboard::file).fallback(not_yet))
        .fallback(not_yet)
}
