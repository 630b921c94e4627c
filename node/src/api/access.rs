//! Which restricted lanes and dataspaces a request may see.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use quorate_actors::{DataspaceId, LaneId};
use quorate_ledger::Catalog;

use super::error::ApiError;
use super::json::Code;
use super::{Api, gate};

/// The dataspaces that a request's token opens. Without a token there are none.
#[derive(Clone, Debug, Default)]
pub(super) struct Viewer(Vec<DataspaceId>);

impl FromRequestParts<Arc<Api>> for Viewer {
    type Rejection = ApiError;

    /// A wrong token is an error, so that a reply with things left out is not taken for whole.
    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, ApiError> {
        let grants = &api.backend.tokens;
        // With no dataspaces to open, the token was for the gate, or for a proxy.
        let Some(token) = gate::bearer(&parts.headers).filter(|_| !grants.is_empty()) else {
            return Ok(Self::default());
        };
        let hash = gate::hash_of(token).ok_or_else(gate::unlisted_token)?;
        let opened: Vec<_> =
            grants.iter().filter(|grant| grant.hash == hash).map(|grant| grant.dataspace).collect();
        if opened.is_empty() && !api.config.token_hashes.contains(&hash) {
            return Err(gate::unlisted_token());
        }
        Ok(Self(opened))
    }
}

impl Viewer {
    fn sees_dataspace(&self, catalog: &Catalog, dataspace: DataspaceId) -> bool {
        self.0.contains(&dataspace) || !catalog.dataspace_is_restricted(dataspace)
    }

    /// A public lane is hidden with its dataspace, since receipts tell of balances and keys.
    pub fn sees_lane(&self, catalog: &Catalog, lane: LaneId) -> bool {
        let live = catalog.lane(lane).map(|lane| lane.dataspace);
        let dataspace = live.or_else(|| catalog.retired_lane(lane).map(|lane| lane.dataspace));
        dataspace.is_some_and(|dataspace| self.sees_dataspace(catalog, dataspace))
    }

    pub fn check_lane(&self, catalog: &Catalog, lane: LaneId) -> Result<(), ApiError> {
        self.sees_lane(catalog, lane)
            .then_some(())
            .ok_or_else(|| needs_token(format_args!("the dataspace of lane {lane}")))
    }

    pub fn check_dataspace(
        &self,
        catalog: &Catalog,
        dataspace: DataspaceId,
    ) -> Result<(), ApiError> {
        let open = self.sees_dataspace(catalog, dataspace);
        open.then_some(()).ok_or_else(|| needs_token(format_args!("dataspace {dataspace}")))
    }
}

fn needs_token(what: std::fmt::Arguments) -> ApiError {
    let detail = format!(
        "{what} is restricted; send a token for it, as `Authorization: Bearer TOKEN` or with \
         --token"
    );
    ApiError::new(Code::Unauthorized, detail)
}
