//! What a node knows of one payload's broadcast.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use quorate_core::{Height, PublicKey, ValidatorIndex, View};
use tokio::time::Instant;

use super::coding::{Chunk, Code};
use super::need::Need;
use super::serve::Asker;
use crate::messages::Contents;
use crate::wire::{LaneShare, MAX_LANE_SHARES, SessionId};
use crate::{EpochInfo, LaneId, Payload, Routing};

/// A payload that matches its header, and what each lane has of it.
pub(super) struct Held {
    pub contents: Contents,
    pub lanes: Vec<LaneShare>,
}

impl Held {
    pub fn new(contents: Contents, routing: &dyn Routing) -> Self {
        let mut lanes = BTreeMap::<LaneId, LaneShare>::new();
        for transaction in contents.payload().iter().flat_map(|it| it.transactions()) {
            let Ok(route) = routing.route(&transaction.bytes) else { continue };
            let empty = LaneShare { lane: route.lane, transactions: 0, bytes: 0 };
            let share = lanes.entry(route.lane).or_insert(empty);
            share.transactions += 1;
            share.bytes += transaction.bytes.len() as u32;
        }
        Self { contents, lanes: lanes.into_values().take(MAX_LANE_SHARES).collect() }
    }
}

pub(super) fn bytes_of(payload: &Payload) -> Vec<Bytes> {
    payload.transactions().iter().map(|transaction| transaction.bytes.clone()).collect()
}

pub(super) struct Session {
    pub id: SessionId,
    pub epoch: Arc<EpochInfo>,
    pub code: Code,
    /// This node's place in the set; `None` for an observer.
    pub me: Option<ValidatorIndex>,
    /// The last view in which this node needed the payload, or else the first asker's word for it.
    pub view: View,
    pub opened: Instant,
    /// When it was opened or last needed, from which its lifetime counts.
    pub idle_since: Instant,
    pub need: Option<Need>,
    pub contents: Option<Contents>,
    /// Exact with the payload, and until then a validator's hint.
    pub lanes: Vec<LaneShare>,
    /// At most one for each validator. Until the payload is here, each is only its sender's claim.
    pub chunks: BTreeMap<ValidatorIndex, Chunk>,
    /// Those who get READY, and the chunks that they ask for. Bounded by the list of peers.
    pub askers: BTreeMap<PublicKey, Asker>,
    /// Validators that have sent READY, this node included.
    pub ready: BTreeSet<PublicKey>,
    pub delivered: bool,
    /// Whether a job is coding or rebuilding it. It is then never dropped.
    pub busy: bool,
}

impl Session {
    pub fn new(id: SessionId, epoch: Arc<EpochInfo>, me: &PublicKey, view: View) -> Self {
        let now = Instant::now();
        Self {
            id,
            code: Code::new(&epoch.validators, &id.payload()),
            me: epoch.validators.index_of(me),
            epoch,
            view,
            opened: now,
            idle_since: now,
            need: None,
            contents: None,
            lanes: Vec::new(),
            chunks: BTreeMap::new(),
            askers: BTreeMap::new(),
            ready: BTreeSet::new(),
            delivered: false,
            busy: false,
        }
    }

    pub fn payload(&self) -> Option<&Arc<Payload>> {
        self.contents.as_ref()?.payload()
    }

    /// Takes the payload, drops the chunks that were only claims, and gives up the need.
    pub fn hold(&mut self, Held { contents, lanes }: Held) -> Option<Need> {
        if self.contents.is_none() {
            (self.contents, self.lanes) = (Some(contents), lanes);
            self.chunks.clear();
        }
        self.end_need()
    }

    pub fn end_need(&mut self) -> Option<Need> {
        self.idle_since = Instant::now();
        self.need.take()
    }

    /// What it holds, or will while its job runs.
    pub fn stored_bytes(&self) -> usize {
        let chunks = if self.busy { self.code.total } else { self.chunks.len() };
        let payload = if self.contents.is_some() { self.id.bytes as usize } else { 0 };
        payload + chunks * self.code.chunk_bytes
    }

    /// Whether it may be dropped, at no more cost than asking again.
    pub fn is_idle(&self) -> bool {
        self.need.is_none() && !self.busy
    }

    /// Whether this node still lacks the payload, or its height is open and it is not delivered.
    pub fn is_backlog(&self, applied: Height) -> bool {
        self.need.is_some() || (!self.delivered && self.id.height > applied)
    }

    /// The chunks of the root that has the most.
    pub fn agreeing_chunks(&self) -> Vec<&Chunk> {
        let mut by_root = BTreeMap::<_, Vec<_>>::new();
        self.chunks.values().for_each(|chunk| by_root.entry(chunk.root).or_default().push(chunk));
        by_root.into_values().max_by_key(Vec::len).unwrap_or_default()
    }
}
