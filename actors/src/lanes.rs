//! Lanes: how one chain's blocks are shared among tenants.
//!
//! A block takes one transaction from each lane in turn, by ascending lane id, until the lanes run
//! out. So the number of transactions in each lane is enough to tell the lane of every position.

use std::collections::BTreeMap;

pub use quorate_core::{CHUNK_BYTES, DataspaceId, LaneId, LaneSummary};
use quorate_core::{Digest, merkle_root};

use crate::{Payload, Rejection, Transaction};

/// What ordering needs to know of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// Its id.
    pub id: LaneId,
    /// The dataspace that it is bound to.
    pub dataspace: DataspaceId,
    /// How many faulty members that dataspace's relay committee tolerates, if there are enough
    /// validators.
    pub fault_tolerance: u16,
    /// The most transaction execution units (TEU) that it gets in a block. One transaction that
    /// costs more may go in as its lane's only one.
    pub capacity: u64,
}

impl Lane {
    /// Whether `count` transactions that cost `teu` together fit in one block.
    pub fn holds(&self, count: u32, teu: u64) -> bool {
        count <= 1 || teu <= self.capacity
    }
}

/// Where a transaction goes, and what it costs there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// One of [`Routing::lanes`].
    pub lane: LaneId,
    /// Its cost in TEU.
    pub teu: u32,
    /// What it pays for each TEU. In its lane a higher fee goes first, and evicts the cheapest from
    /// a full queue.
    pub fee: u64,
    /// Tells signers apart, so that each gets a fair share of the lane's queue.
    pub signer: Option<u64>,
}

impl Route {
    /// The `fee` of what goes first and pays nothing. A signer may have only a little of it pending.
    pub const FREE: u64 = u64::MAX;
}

/// An application's lanes and routing policy during one epoch. Every node must give the same
/// answers.
pub trait Routing: Send + Sync + 'static {
    /// At least one lane, by ascending id.
    fn lanes(&self) -> &[Lane];

    /// Routes a transaction that has passed [`Admission::expiry`](crate::Admission::expiry).
    fn route(&self, transaction: &[u8]) -> Result<Route, Rejection>;
}

/// Everything goes to lane 0, which only the limits of a block bound.
#[derive(Clone, Copy, Debug, Default)]
pub struct SingleLane;

impl Routing for SingleLane {
    fn lanes(&self) -> &[Lane] {
        &[Lane { id: 0, dataspace: 0, fault_tolerance: u16::MAX, capacity: u64::MAX }]
    }

    fn route(&self, _: &[u8]) -> Result<Route, Rejection> {
        Ok(Route { lane: 0, teu: 1, fee: 0, signer: None })
    }
}

/// For each position of a block, the index of its lane, given each lane's number of transactions.
fn turns(counts: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    let mut waiting: std::collections::VecDeque<_> =
        counts.enumerate().filter(|(_, left)| *left > 0).collect();
    std::iter::from_fn(move || {
        let (index, left) = waiting.pop_front()?;
        waiting.extend((left > 1).then_some((index, left - 1)));
        Some(index)
    })
}

/// The lane of each transaction of the block with these `summaries`, in order.
pub fn lane_of_each(summaries: &[LaneSummary]) -> impl Iterator<Item = &LaneSummary> {
    turns(summaries.iter().map(|summary| summary.transactions as usize))
        .map(|index| &summaries[index])
}

/// Puts the transactions of `lanes`, which are by ascending id, in the order of a block.
pub(crate) fn interleave(mut lanes: Vec<Vec<Transaction>>) -> Vec<Transaction> {
    lanes.retain(|lane| !lane.is_empty());
    if lanes.len() <= 1 {
        return lanes.pop().unwrap_or_default();
    }
    let counts: Vec<_> = lanes.iter().map(Vec::len).collect();
    let mut lanes: Vec<_> = lanes.into_iter().map(Vec::into_iter).collect();
    turns(counts.into_iter()).filter_map(|index| lanes[index].next()).collect()
}

/// Routes a payload and adds up each lane, with no settlement yet. The flag says whether it keeps
/// the rules: every transaction has a lane, lanes take turns, and none is over its capacity.
pub(crate) fn summarise(routing: &dyn Routing, payload: &Payload) -> (Vec<LaneSummary>, bool) {
    let transactions = payload.transactions();
    let mut totals: BTreeMap<LaneId, (u32, u32, u64)> = BTreeMap::new();
    let mut route = |transaction: &Transaction| {
        let route = routing.route(&transaction.bytes).ok()?;
        let (count, bytes, teu) = totals.entry(route.lane).or_default();
        *count += 1;
        *bytes += transaction.bytes.len() as u32;
        *teu += u64::from(route.teu);
        Some(route.lane)
    };
    let placed: Vec<Option<LaneId>> = transactions.iter().map(&mut route).collect();

    let mut fits = true;
    let summarise_lane = |lane: &Lane| {
        let (count, bytes, teu) = *totals.get(&lane.id)?;
        fits &= lane.holds(count, teu);
        let own = transactions.iter().zip(&placed).filter(|(_, placed)| **placed == Some(lane.id));
        let availability = match count as usize == transactions.len() {
            true => payload.commitment().root,
            false => merkle_root(own.map(|(transaction, _)| transaction.id)),
        };
        let Lane { id: lane, dataspace, fault_tolerance, .. } = *lane;
        Some(LaneSummary {
            lane,
            dataspace,
            fault_tolerance,
            transactions: count,
            bytes,
            teu,
            availability,
            settlement: Digest::ZERO,
        })
    };
    let summaries: Vec<_> = routing.lanes().iter().filter_map(summarise_lane).collect();
    let in_turn = lane_of_each(&summaries).map(|summary| Some(summary.lane)).eq(placed);
    (summaries, fits && in_turn)
}
