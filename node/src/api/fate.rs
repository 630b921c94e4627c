//! What has become of a transaction, and how to find that out.

use std::sync::Arc;

use foldhash::HashMap;
use quorate_actors::{
    BlockSummary, LaneId, LaneSummary, Outcome, PoolStatus, Rejection, lane_of_each,
};
use quorate_core::{Digest, Height};
use quorate_ledger::{Catalog, LedgerReceipt};

use super::access::Viewer;
use super::error::ApiError;
use super::json::{Receipt, TransactionReply, TransactionStatus};
use super::{Api, Backend};
use crate::embed;
use crate::storage::Located;

const WITHHELD: &str = "its dataspace is restricted, so its receipt is shown only with a token";
pub(super) const FORGOTTEN: &str =
    "the transaction's expiry has passed, and whether it ran is unknown";

/// What has become of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Pending,
    Committed {
        height: Height,
        lane: LaneId,
        receipt: quorate_actors::Receipt,
    },
    /// Committed in a lane that the request may not see.
    Withheld {
        height: Height,
    },
    Dropped(&'static str),
    Expired,
    /// Its expiry has passed, and it may have run in a block that is not kept.
    Forgotten,
    Rejected(Rejection),
}

impl Fate {
    pub fn withhold(&mut self, viewer: &Viewer, catalog: &Catalog) {
        if let Self::Committed { height, lane, .. } = *self
            && !viewer.sees_lane(catalog, lane)
        {
            *self = Self::Withheld { height };
        }
    }

    pub fn reply(&self, id: Digest) -> TransactionReply {
        let plain = |status, reason| TransactionReply {
            id,
            status,
            height: None,
            receipt: None,
            body_dropped: false,
            reason,
        };
        match self {
            Self::Pending => plain(TransactionStatus::Pending, None),
            Self::Withheld { height } => TransactionReply {
                height: Some(*height),
                ..plain(TransactionStatus::Committed, Some(WITHHELD.to_owned()))
            },
            Self::Committed { height, receipt, .. } => TransactionReply {
                height: Some(*height),
                receipt: Some(Receipt::of(receipt)),
                ..plain(TransactionStatus::Committed, None)
            },
            Self::Dropped(reason) => plain(TransactionStatus::Dropped, Some(reason.to_string())),
            Self::Expired => plain(TransactionStatus::Expired, None),
            Self::Forgotten => plain(TransactionStatus::Rejected, Some(FORGOTTEN.to_owned())),
            Self::Rejected(cause) => plain(TransactionStatus::Rejected, Some(cause.to_string())),
        }
    }
}

/// A record's receipt is empty, which the ledger too reads as a plain success.
pub(super) fn succeeded(receipt: &[u8]) -> bool {
    match embed::receipt::read(receipt) {
        Some(outcome) => outcome.is_ok(),
        None => LedgerReceipt::decode(receipt).is_ok_and(|receipt| receipt.succeeded()),
    }
}

/// Each transaction's fate, or `None` if this node knows nothing of it.
pub(super) async fn look_up(api: &Arc<Api>, ids: &[Digest]) -> Result<Vec<Option<Fate>>, ApiError> {
    // The mempool goes first: a transaction leaves it only once the archive has its block.
    let mut fates = Vec::with_capacity(ids.len());
    for id in ids {
        fates.push(api.backend.node.pool_status(*id).await?.map(|status| match status {
            PoolStatus::Pending => Fate::Pending,
            PoolStatus::Dropped(reason) => Fate::Dropped(reason),
            PoolStatus::Expired => Fate::Expired,
        }));
    }
    let gone: Vec<_> = (0..ids.len()).filter(|&at| fates[at] != Some(Fate::Pending)).collect();
    let commits = commits_of(api, gone.iter().map(|&at| ids[at]).collect()).await?;
    for (at, commit) in gone.into_iter().zip(commits) {
        fates[at] = commit.or(fates[at].take());
    }
    Ok(fates)
}

/// For each transaction, [`Fate::Committed`] if it is in the archive.
pub(super) async fn commits_of(
    api: &Arc<Api>,
    ids: Vec<Digest>,
) -> Result<Vec<Option<Fate>>, ApiError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let search = move |backend: &Backend| {
        let mut commits: HashMap<_, Option<Fate>> = ids.iter().map(|id| (*id, None)).collect();
        let mut highest = 0;
        for id in &ids {
            if commits[id].is_some() {
                continue;
            }
            let Some(Located { height, lane, receipt, .. }) = backend.index.find(id)? else {
                continue;
            };
            highest = highest.max(height);
            commits.insert(*id, Some(Fate::Committed { height, lane, receipt }));
            // Each find reads a whole block, and a batch mostly lies in a few.
            if ids.len() > 1
                && let Some(BlockSummary { outcomes, lanes, .. }) =
                    backend.archive.summary(height)?
            {
                for (Outcome { id, receipt, .. }, &LaneSummary { lane, .. }) in
                    outcomes.into_iter().zip(lane_of_each(&lanes))
                {
                    if let Some(commit) = commits.get_mut(&id) {
                        *commit = Some(Fate::Committed { height, lane, receipt });
                    }
                }
            }
        }
        Ok((ids.iter().map(|id| commits[id].clone()).collect(), highest))
    };
    let (commits, highest) = api.read_on(&api.index_readers, search).await?;
    // The archive is written just ahead of the tip, and a read after a receipt must reflect it.
    api.reach(highest).await?;
    Ok(commits)
}
