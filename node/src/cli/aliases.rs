//! Lanes and dataspaces as people name them: by alias or by id.

use anyhow::{Context, Result};
use quorate_actors::{DataspaceId, LaneId};
use quorate_ledger::{Catalog, Target};

use super::wrong_call;
use crate::api::json::ReadQuery;
use crate::client::{Client, Trust};

/// Where a command's transactions go.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// The dataspace to act in, by alias or id [default: universal].
    #[arg(long, global = true, value_name = "NAME")]
    dataspace: Option<String>,
    /// One of that dataspace's lanes, by alias or id [default: the routing policy's choice].
    #[arg(long, global = true, value_name = "NAME")]
    lane: Option<String>,
}

impl TargetArgs {
    pub fn is_given(&self) -> bool {
        self.dataspace.is_some() || self.lane.is_some()
    }

    pub async fn resolve(&self, aliases: &mut Aliases<'_>) -> Result<Target> {
        let mut target = Target::default();
        if let Some(name) = &self.dataspace {
            target.dataspace = aliases.dataspace(name).await?;
        }
        if let Some(name) = &self.lane {
            target.lane = Some(aliases.lane(name).await?);
        }
        Ok(target)
    }
}

/// Turns names into ids. It asks for the catalog only for an alias, and only once.
pub struct Aliases<'a> {
    client: Option<&'a Client>,
    trust: Option<&'a Trust>,
    catalog: Option<Catalog>,
}

impl<'a> Aliases<'a> {
    /// Without a `client`, it takes only ids. With `trust`, the catalog must be proved.
    pub fn new(client: Option<&'a Client>, trust: Option<&'a Trust>) -> Self {
        Self { client, trust, catalog: None }
    }

    pub async fn dataspace(&mut self, name: &str) -> Result<DataspaceId> {
        if let Ok(universal) = Catalog::default().dataspace_named(name) {
            return Ok(universal.id);
        }
        match name.parse() {
            Ok(id) => Ok(id),
            Err(_) => Ok(self.catalog(name).await?.dataspace_named(name)?.id),
        }
    }

    pub async fn lane(&mut self, name: &str) -> Result<LaneId> {
        match name.parse() {
            Ok(id) => Ok(id),
            Err(_) => Ok(self.catalog(name).await?.lane_named(name)?.id),
        }
    }

    async fn catalog(&mut self, alias: &str) -> Result<&Catalog> {
        let catalog = match self.catalog.take() {
            Some(known) => known,
            None => self.fetch(alias).await?,
        };
        Ok(self.catalog.insert(catalog))
    }

    async fn fetch(&self, alias: &str) -> Result<Catalog> {
        let offline = || wrong_call(format!("only a node knows the alias {alias:?}; give its id"));
        let client = self.client.ok_or_else(offline)?;
        let reply = match self.trust {
            Some(trust) => trust.catalog(client, ReadQuery::default()).await,
            None => client.catalog(ReadQuery::default()).await,
        };
        Ok(reply.with_context(|| format!("can't look up {alias:?}"))?.catalog)
    }
}
