//! Connects the actors, and places them on threads.
//!
//! ```text
//! client -> Mempool --batches--> peers' Mempools
//!              | payload
//! Pacemaker <-> Consensus <--proposals, votes--> peers
//!              | block          Rbc, BlockSync: get what is missing
//!           Executor, Store -> receipts, events
//! ```

use std::sync::Arc;

use actix::{Addr, Recipient};
use quorate_core::Anchor;
use tokio::sync::{broadcast, watch};

use crate::accuser::Accuser;
use crate::block_sync::{BlockSync, BlockSyncWiring};
use crate::consensus::{Consensus, ConsensusWiring, Origin};
use crate::environment::Environment;
use crate::executor::{Executor, ExecutorWiring, Machine};
use crate::mempool::{Mempool, MempoolWiring};
use crate::pacemaker::Pacemaker;
use crate::rbc::{Rbc, RbcWiring};
use crate::relay::{Relay, RelayWiring};
use crate::replace::{
    BlockSyncSeat, Inspector, InspectorWiring, MempoolSeat, PacemakerSeat, Post, RbcSeat, Services,
    ToBlockSync, ToMempool, ToRbc,
};
use crate::router::Router;
use crate::runtime::{Mailbox, run_together};
use crate::snapshot::{Grounds, JoinWiring, Joiner, Joining, Keeper, Shelf};
use crate::store::{Store, StoreWiring};
use crate::{Application, Channel, Counters, Fatal, Parts, Storage, Tip};

/// Events that a slow listener may be behind by before it loses some. Each may pin a block.
const EVENT_BACKLOG: usize = 64;

/// The started actors. Dropping this stops them.
pub(crate) struct Running {
    pub environment: Arc<Environment>,
    pub consensus: Addr<Consensus>,
    pub mempool: Recipient<ToMempool>,
    pub relay: Addr<Relay>,
    pub rbc: Recipient<ToRbc>,
    pub block_sync: Recipient<ToBlockSync>,
    pub router: Arc<Router>,
    pub snapshots: Shelf,
    pub joining: Arc<Joining>,
    pub tip: watch::Receiver<Tip>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.environment.supervisor.halt(Fatal("the node was dropped".into()));
    }
}

/// The mailbox's address, as a recipient of whichever message is needed.
macro_rules! to {
    ($mailbox:ident) => {
        $mailbox.recipient()
    };
    ($mailbox:ident if $condition:expr, else $otherwise:expr) => {
        if $condition { $mailbox.recipient() } else { $otherwise.recipient() }
    };
}

pub(crate) fn start<A: Application, S: Storage>(parts: Parts<A, S>) -> Result<Running, Fatal> {
    let Parts { limits, settings, placement, clock, transport, admission, archive, .. } = parts;
    limits.check().map_err(Fatal)?;
    let machine = Machine::recover(parts.application, limits, parts.genesis.start, &*archive)?;
    let start = machine.tip();
    let (tip_sender, tip) = watch::channel(start);
    let environment = Arc::new(Environment {
        genesis_limits: limits,
        present_limits: machine.limits().into(),
        settings,
        placement,
        clock,
        transport,
        admission,
        archive,
        events: broadcast::Sender::new(EVENT_BACKLOG),
        counters: Counters::default(),
        supervisor: Arc::default(),
    });

    let consensus = Mailbox::<Consensus>::new();
    let pacemaker = Post::<Pacemaker, _, _>::new(parts.replacements.pacemaker);
    let mempool = Post::<Mempool, _, _>::new(parts.replacements.mempool);
    let rbc = Post::<Rbc, _, _>::new(parts.replacements.rbc);
    let block_sync = Post::<BlockSync, _, _>::new(parts.replacements.block_sync);
    let inspector = Mailbox::<Inspector>::new();
    let relay = Mailbox::<Relay>::new();
    let accuser = Mailbox::<Accuser>::new();
    let keeper = Mailbox::<Keeper>::new();
    let joiner = Mailbox::<Joiner>::new();
    let executor = Mailbox::<Executor<A>>::new();
    let store = Mailbox::<Store<S>>::new();

    let accuser_actor = Accuser::new(environment.clone(), parts.keys.clone(), to!(mempool));
    let relay_actor = Relay::new(
        environment.clone(),
        RelayWiring { ask_high: to!(consensus), probe_answered: to!(consensus) },
        parts.chain.clone(),
        parts.keys.clone(),
    );
    let epoch = Arc::new(parts.recovered.epoch.as_deref().unwrap_or(&parts.genesis).clone());
    let (me, validators) = (parts.keys.public_key().node, epoch.validators.clone());
    let (snapshots, joining) = (parts.snapshots, Arc::new(Joining::default()));
    let anchor = Anchor { height: start.height, value: start.value, time_ms: start.time_ms };
    let keeper_actor = Keeper::new(environment.clone(), snapshots.clone(), to!(executor), anchor);
    let joiner_actor = Joiner::new(
        environment.clone(),
        JoinWiring { ask_status: to!(block_sync), joining: joining.clone() },
        snapshots.clone(),
        Grounds {
            chain: parts.chain.clone(),
            keys: parts.keys.clone(),
            check_chunk: A::check_chunk,
            max_lifetime_ms: limits.max_lifetime_ms,
            epoch: epoch.clone(),
            trusted: snapshots.settings().trusted,
        },
        start.height,
    )?;
    let consensus_actor = Consensus::new(
        environment.clone(),
        ConsensusWiring {
            paced: to!(pacemaker),
            build: to!(mempool),
            assemble: to!(mempool),
            authenticate: to!(inspector if mempool.is_replaced(), else mempool.stock),
            forget: to!(mempool),
            poisoned: to!(mempool),
            accuse: to!(accuser),
            epoch_begun: to!(rbc),
            execute: to!(executor),
            discard: to!(executor),
            write_safety: to!(store),
            write_commit: to!(store),
            close: to!(store),
            peer_height: to!(block_sync),
            serve: to!(block_sync),
            segment_refused: to!(block_sync),
            probe_afar: to!(relay),
        },
        Origin {
            chain: parts.chain,
            genesis: parts.genesis,
            keys: parts.keys,
            recovered: parts.recovered,
            override_lost_lease: parts.override_lost_lease,
        },
    )?;
    let pacemaker_actor = Pacemaker::new(&settings, to!(consensus));
    let mempool_actor = Mempool::new(
        environment.clone(),
        MempoolWiring {
            screen: to!(executor),
            pending_changed: to!(consensus),
            // A replacement can mislead the stock mempool behind it.
            built: to!(inspector if mempool.is_replaced(), else consensus),
            payload_ready: to!(inspector if mempool.is_replaced(), else consensus),
            fetch: to!(rbc),
            forget: to!(rbc),
        },
        &validators,
        machine.routing(),
        anchor,
    );
    let rbc_actor = Rbc::new(
        environment.clone(),
        RbcWiring {
            payload_ready: to!(consensus),
            find_payload: to!(consensus),
            ask_status: to!(consensus),
        },
        me,
        epoch.clone(),
        machine.routing(),
        start.height,
    );
    let block_sync_actor = BlockSync::new(
        environment.clone(),
        BlockSyncWiring {
            segment: to!(consensus),
            snapshot_asked: to!(keeper),
            snapshot_replied: to!(joiner),
            ask_status: to!(consensus),
            joining: joining.clone(),
            inquired: to!(relay),
            answered: to!(relay),
            upstream_changed: vec![to!(mempool), to!(relay)],
        },
        me,
        start.height,
    );
    let inspector_actor = Inspector {
        environment: environment.clone(),
        wiring: InspectorWiring {
            built: to!(consensus),
            payload_ready: to!(consensus),
            segment: to!(consensus),
            segment_refused: to!(block_sync),
        },
    };
    let services = |channel| Services { environment: environment.clone(), me, channel };
    let pacemaker_seat = PacemakerSeat {
        settings,
        clock: environment.clock.clone(),
        stock: pacemaker.stock.recipient(),
        rang: to!(consensus),
    };
    let mempool_seat = MempoolSeat {
        node: services(Channel::Mempool),
        applied: anchor,
        routing: machine.routing(),
        stock: mempool.stock.recipient(),
        screen: to!(executor),
        pending_changed: to!(consensus),
        built: to!(inspector),
        payload_ready: to!(inspector),
        fetch: to!(rbc),
        forget: to!(rbc),
    };
    let rbc_seat = RbcSeat {
        node: services(Channel::Payload),
        epoch,
        stock: rbc.stock.recipient(),
        payload_ready: to!(inspector),
        find_payload: to!(consensus),
        ask_status: to!(consensus),
    };
    let block_sync_seat = BlockSyncSeat {
        node: services(Channel::Sync),
        applied: anchor,
        stock: block_sync.stock.recipient(),
        segment: to!(inspector),
        ask_status: to!(consensus),
    };
    let executor_actor = Executor::new(
        environment.clone(),
        ExecutorWiring {
            executed: to!(consensus),
            exported: to!(keeper),
            screened: to!(mempool),
            applied: vec![
                to!(mempool),
                to!(block_sync),
                to!(consensus),
                to!(rbc),
                to!(keeper),
                to!(joiner),
            ],
            tip: tip_sender,
        },
        machine,
    );
    let store_actor = Store::new(
        environment.clone(),
        StoreWiring { synced: to!(consensus), stored: to!(executor), close: to!(executor) },
        parts.storage,
    );

    let router = Arc::new(Router {
        consensus: (to!(consensus), to!(consensus)),
        rbc: (to!(rbc), to!(rbc)),
        mempool: (to!(mempool), to!(mempool)),
        block_sync: (to!(block_sync), to!(block_sync)),
        joiner: to!(joiner),
        joining: joining.clone(),
    });
    let supervisor = environment.supervisor.clone();
    let running = Running {
        environment,
        consensus: consensus.address.clone(),
        mempool: to!(mempool),
        relay: relay.address.clone(),
        rbc: to!(rbc),
        block_sync: to!(block_sync),
        router,
        snapshots,
        joining,
        tip,
    };

    // Bulk data, execution and syncs each stay off the thread that handles votes.
    let mut votes = vec![consensus.launch("Consensus", consensus_actor, &supervisor)];
    votes.extend(pacemaker.launch("Pacemaker", pacemaker_actor, pacemaker_seat, &supervisor));
    let mut data = mempool.launch("Mempool", mempool_actor, mempool_seat, &supervisor);
    data.extend(rbc.launch("Rbc", rbc_actor, rbc_seat, &supervisor));
    data.push(relay.launch("Relay", relay_actor, &supervisor));
    data.push(accuser.launch("Accuser", accuser_actor, &supervisor));
    data.extend(block_sync.launch("BlockSync", block_sync_actor, block_sync_seat, &supervisor));
    data.push(keeper.launch("Keeper", keeper_actor, &supervisor));
    data.push(joiner.launch("Joiner", joiner_actor, &supervisor));
    data.push(inspector.launch("Inspector", inspector_actor, &supervisor));
    run_together(placement, "consensus", votes)?;
    run_together(placement, "data", data)?;
    run_together(
        placement,
        "executor",
        vec![executor.launch("Executor", executor_actor, &supervisor)],
    )?;
    run_together(placement, "store", vec![store.launch("Store", store_actor, &supervisor)])?;
    Ok(running)
}
