//! Which handler answers which request.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, Uri};
use axum::routing::{MethodFilter, MethodRouter, get, on};

use super::error::ApiError;
use super::json::Code;
use super::{
    Api, blocks, collectors, conduct, events, lanes, metrics, rbc, reads, relay, snapshots,
    staking, status, transactions,
};

const OPENAPI: &str = include_str!("openapi.json");

struct Route {
    method: Method,
    path: &'static str,
    handler: MethodRouter<Arc<Api>>,
}

fn route<T: 'static>(
    method: Method,
    path: &'static str,
    handler: impl Handler<T, Arc<Api>>,
) -> Route {
    let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
    Route { method, path, handler: on(filter, handler) }
}

fn routes() -> Vec<Route> {
    vec![
        route(Method::POST, "/v1/transactions", transactions::submit_one),
        route(Method::POST, "/v1/transactions/batch", transactions::submit_batch),
        route(Method::GET, "/v1/transactions/{id}", transactions::status),
        route(Method::GET, "/v1/blocks/{height}", blocks::block),
        route(Method::GET, "/v1/kv/{*key}", reads::key),
        route(Method::GET, "/v1/accounts/{id}", reads::account),
        route(Method::GET, "/v1/catalog", reads::catalog),
        route(Method::GET, "/v1/validators", super::validators::list),
        route(Method::GET, "/v1/validators/readmission", super::validators::readmission),
        route(Method::GET, "/v1/staking", staking::overview),
        route(Method::GET, "/v1/staking/candidates", staking::candidates),
        route(Method::GET, "/v1/staking/accounts/{id}", staking::account),
        route(Method::GET, "/v1/staking/validators", staking::validators),
        route(Method::GET, "/v1/staking/next", staking::next),
        route(Method::GET, "/v1/events", events::subscribe),
        route(Method::GET, "/v1/status", status::node),
        route(Method::GET, "/v1/consensus/status", status::consensus),
        route(Method::GET, "/v1/consensus/activity", super::activity::totals),
        route(Method::GET, "/v1/diagnosis", super::diagnosis::findings),
        route(Method::GET, "/v1/consensus/collectors", collectors::status),
        route(Method::GET, "/v1/consensus/participation", conduct::participation),
        route(Method::GET, "/v1/evidence", conduct::offences),
        route(Method::GET, "/v1/consensus/lanes", lanes::status),
        route(Method::GET, "/v1/lanes/{lane}/blocks", lanes::blocks),
        route(Method::GET, "/v1/lanes/{lane}/relay/{height}", relay::envelope),
        route(Method::GET, "/v1/epochs/{epoch}", relay::epoch),
        route(Method::GET, "/v1/light/epochs/{epoch}", super::light::epoch),
        route(Method::GET, "/v1/light/blocks/{height}", super::light::block),
        route(Method::GET, "/v1/light/transactions/{id}", super::light::transaction),
        route(Method::GET, "/v1/light/kv/{*key}", super::light::key),
        route(Method::GET, "/v1/light/accounts/{id}", super::light::account),
        route(Method::GET, "/v1/consensus/rbc", rbc::status),
        route(Method::GET, "/v1/consensus/rbc/sessions", rbc::sessions),
        route(Method::GET, "/v1/snapshots", snapshots::status),
        route(Method::GET, "/livez", status::live),
        route(Method::GET, "/readyz", status::ready),
        route(Method::GET, "/metrics", metrics::scrape),
        route(Method::GET, "/openapi.json", async || {
            ([(CONTENT_TYPE, "application/json")], OPENAPI)
        }),
    ]
}

/// The API of a node that has started.
pub(super) fn running(api: Arc<Api>) -> Router {
    let mut router = Router::new();
    for Route { method: allowed, path, handler } in routes() {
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
    Router::new().route("/livez", get(status::live).fallback(not_yet)).fallback(not_yet)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_description_has_exactly_the_routes() {
        let served: BTreeSet<_> = routes()
            .iter()
            .map(|route| (route.path.replace('*', ""), route.method.as_str().to_lowercase()))
            .collect();
        let description: serde_json::Value = serde_json::from_str(OPENAPI).unwrap();
        let mut described = BTreeSet::new();
        for (path, methods) in description["paths"].as_object().unwrap() {
            let methods = methods.as_object().unwrap().keys();
            described.extend(methods.map(|method| (path.clone(), method.clone())));
        }
        assert_eq!(described, served);
    }
}
