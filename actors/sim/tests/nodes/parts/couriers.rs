//! A broadcast and a block sync that do their whole job without the network, or the stock actor.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use actix::{Actor, Context, Handler};
use quorate_actors::messages::*;
use quorate_actors::replace::*;
use quorate_actors::{CommitProof, ExecutedBlock};
use quorate_core::Height;

use super::liars::{Plot, actor};

/// Takes payloads from the leader's own memory.
pub struct PayloadCourier {
    pub seat: RbcSeat,
    pub plot: Arc<Plot>,
}

actor!(PayloadCourier hears ToRbc);

impl PayloadCourier {
    fn hear(&mut self, message: ToRbc, _: &mut Context<Self>) {
        if let ToRbc::Fetch(Fetch { header }) = message
            && let Some(payload) = self.plot.find(&header)
        {
            let contents = Contents::Unchecked(payload);
            self.seat.payload_ready.do_send(PayloadReady { id: header.digest(), contents });
        }
    }
}

/// Blocks that all nodes share.
pub type Depot = Arc<Mutex<BTreeMap<Height, (Arc<ExecutedBlock>, CommitProof)>>>;

/// Puts each applied block in the depot, and takes the next from there.
pub struct BlockCourier {
    pub seat: BlockSyncSeat,
    pub depot: Depot,
}

actor!(BlockCourier hears ToBlockSync);

impl BlockCourier {
    fn hear(&mut self, message: ToBlockSync, _: &mut Context<Self>) {
        let mut depot = self.depot.lock().unwrap();
        match message {
            ToBlockSync::Applied(Applied { block, .. }) => {
                self.seat.applied = block.block.anchor();
                let proof = self.seat.node.archive().proof(block.height()).unwrap().unwrap();
                depot.insert(block.height(), (block, proof));
            }
            ToBlockSync::PeerHeight(_) => {}
            _ => return,
        }
        if let Some((next, proof)) = depot.get(&(self.seat.applied.height + 1)).cloned() {
            let blocks = vec![(next.block, next.payload.clone())];
            self.seat.segment.do_send(Segment { source: self.seat.node.me(), proof, blocks });
        }
    }
}
