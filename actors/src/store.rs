//! Store: writes in order, syncs once for all writes that are waiting, and stops the node on any
//! error.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Recipient};
use quorate_core::{Height, Ticket};

use crate::environment::Environment;
use crate::handlers::handlers;
use crate::messages::{Close, Stored, Synced, WriteCommit, WriteSafety};
use crate::{Fatal, Storage};

/// A commit is normally synced along with the next commit vote. If none comes, it waits this long.
const LAZY_SYNC: Duration = Duration::from_secs(1);

pub(crate) struct StoreWiring {
    pub synced: Recipient<Synced>,
    pub stored: Recipient<Stored>,
    pub close: Recipient<Close>,
}

pub(crate) struct Store<S> {
    environment: Arc<Environment>,
    wiring: StoreWiring,
    storage: S,
    /// The latest write that waits for a sync.
    waiting: Option<Ticket>,
    written: Height,
    durable: Height,
    lazy_sync_set: bool,
}

struct Flush;

impl actix::Message for Flush {
    type Result = ();
}

impl<S: Storage> Actor for Store<S> {
    type Context = Context<Self>;
}

handlers!(impl<S: Storage> Store<S> {
    WriteSafety => write_safety,
    WriteCommit => write_commit,
    Flush => flush,
    Close => close,
});

impl<S: Storage> Store<S> {
    pub fn new(environment: Arc<Environment>, wiring: StoreWiring, storage: S) -> Self {
        let height = environment.archive.height();
        Self {
            environment,
            wiring,
            storage,
            waiting: None,
            written: height,
            durable: height,
            lazy_sync_set: false,
        }
    }

    /// Whether `outcome` is a success. If not, the node stops.
    fn succeeded(&self, outcome: Result<(), Fatal>) -> bool {
        self.environment.or_halt(outcome).is_some()
    }

    fn write_safety(&mut self, write: WriteSafety, context: &mut Context<Self>) {
        let written = self.storage.write_safety(&write.safety, &write.chain);
        if self.succeeded(written) && self.waiting.replace(write.ticket).is_none() {
            // Either way it is handled after the writes that are in the mailbox now.
            match self.storage.sync_delay() {
                Duration::ZERO => context.notify(Flush),
                delay => drop(context.notify_later(Flush, delay)),
            }
        }
    }

    fn write_commit(&mut self, WriteCommit { commit }: WriteCommit, context: &mut Context<Self>) {
        let written = self.storage.write_commit(&commit);
        if self.succeeded(written) {
            self.written = commit.proof.certificate.ballot.height;
            // Leaving validators rely on a node's word that it has applied an epoch's last block.
            if commit.next_epoch.is_some() && !self.sync() {
                return;
            }
            self.wiring.stored.do_send(Stored { blocks: commit.blocks, durable: self.durable });
            self.sync_lazily(context);
        }
    }

    fn sync_lazily(&mut self, context: &mut Context<Self>) {
        if std::mem::replace(&mut self.lazy_sync_set, true) {
            return;
        }
        let due = self.written;
        context.run_later(LAZY_SYNC, move |store, context| {
            store.lazy_sync_set = false;
            if store.environment.supervisor.is_halted() || (store.durable < due && !store.sync()) {
                return;
            }
            store.report_durable();
            if store.written > store.durable {
                store.sync_lazily(context);
            }
        });
    }

    fn report_durable(&self) {
        self.wiring.stored.do_send(Stored { blocks: Vec::new(), durable: self.durable });
    }

    fn flush(&mut self, _: Flush, _: &mut Context<Self>) {
        if let Some(ticket) = self.waiting.take()
            && self.sync()
        {
            self.wiring.synced.do_send(Synced { ticket });
        }
    }

    fn sync(&mut self) -> bool {
        let synced = self.storage.sync();
        let succeeded = self.succeeded(synced);
        if succeeded {
            self.environment.counters.log_syncs.add(1);
            self.durable = self.written;
        }
        succeeded
    }

    fn close(&mut self, close: Close, _: &mut Context<Self>) {
        if self.sync() {
            self.report_durable();
            self.wiring.close.do_send(close);
        }
    }
}
