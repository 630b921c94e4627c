//! Executor: runs the application on speculative state, and keeps transactions from running twice.

mod machine;
mod replay_window;

use std::collections::VecDeque;
use std::sync::Arc;

use actix::{Actor, Context, Recipient};
pub(crate) use machine::Machine;
use quorate_core::DEPTH;
pub(crate) use replay_window::UNKNOWN_EXPIRY;
use tokio::sync::watch;

use crate::environment::Environment;
use crate::handlers::handlers;
use crate::messages::{
    Applied, Close, Discard, Execute, Executed, ExportAt, Exported, Screen, Screened, Stored,
};
use crate::{Accepted, Application, Event, Fatal, Rejection, Tip, Transaction};

/// Blocks further than this above the tip wait, so commits can't pile up before a slow disk.
const MAX_AHEAD: u64 = 3 * DEPTH as u64;

pub(crate) struct ExecutorWiring {
    pub executed: Recipient<Executed>,
    pub exported: Recipient<Exported>,
    pub screened: Recipient<Screened>,
    /// Told in this order. Mempool comes before Consensus, so that a block is out of the pool by
    /// the time that Consensus stops excluding it.
    pub applied: Vec<Recipient<Applied>>,
    pub tip: watch::Sender<Tip>,
}

pub(crate) struct Executor<A: Application> {
    environment: Arc<Environment>,
    wiring: ExecutorWiring,
    machine: Machine<A>,
    waiting: VecDeque<Execute>,
    export_at_ms: Option<u64>,
}

impl<A: Application> Actor for Executor<A> {
    type Context = Context<Self>;
}

handlers!(impl<A: Application> Executor<A> {
    Execute => execute,
    Discard => discard,
    Stored => stored,
    Screen => screen,
    ExportAt => export_at,
    Close => close,
});

impl<A: Application> Executor<A> {
    pub fn new(environment: Arc<Environment>, wiring: ExecutorWiring, machine: Machine<A>) -> Self {
        Self { environment, wiring, machine, waiting: VecDeque::new(), export_at_ms: None }
    }

    fn execute(&mut self, job: Execute, _: &mut Context<Self>) {
        self.waiting.push_back(job);
        let outcome = self.run_waiting();
        self.environment.or_halt(outcome);
    }

    fn run_waiting(&mut self) -> Result<(), Fatal> {
        let limit = self.machine.tip().height + MAX_AHEAD;
        while let Some(Execute { job, header, payload, check }) =
            self.waiting.pop_front_if(|job| job.header.height <= limit)
        {
            let block = self.machine.execute(&header, &payload, check)?;
            let sequel = block.as_ref().and_then(|block| self.machine.sequel(block));
            self.wiring.executed.do_send(Executed { job, id: header.digest(), block, sequel });
        }
        Ok(())
    }

    fn discard(&mut self, Discard { id }: Discard, _: &mut Context<Self>) {
        self.waiting.retain(|job| job.header.digest() != id);
        self.machine.discard(&id);
    }

    fn stored(&mut self, stored: Stored, _: &mut Context<Self>) {
        let outcome = self.apply(stored);
        self.environment.or_halt(outcome);
    }

    fn apply(&mut self, Stored { blocks, durable }: Stored) -> Result<(), Fatal> {
        for block in blocks {
            self.machine.commit(&block)?;
            self.environment.set_limits(self.machine.limits());
            let counters = &self.environment.counters;
            counters.blocks_committed.add(1);
            counters.transactions_committed.add(block.receipts.len() as u64);
            self.wiring.tip.send_replace(self.machine.tip());
            self.environment.publish(Event::Committed(block.clone()));
            for recipient in &self.wiring.applied {
                recipient
                    .do_send(Applied { block: block.clone(), routing: self.machine.routing() });
            }
        }
        self.machine.application.durable(durable)?;
        self.run_waiting()?;
        self.export_if_due();
        Ok(())
    }

    fn export_at(&mut self, ExportAt { time_ms }: ExportAt, _: &mut Context<Self>) {
        self.export_at_ms = Some(time_ms);
        self.export_if_due();
    }

    /// Between messages the tip is the last block of a commit, which has its own certificate.
    fn export_if_due(&mut self) {
        let Tip { height, time_ms, .. } = self.machine.tip();
        if self.export_at_ms.take_if(|due_ms| *due_ms <= time_ms).is_some() {
            let chunks = self.machine.application.export();
            self.wiring.exported.do_send(Exported { height, chunks });
        }
    }

    fn screen(&mut self, Screen { batch, transactions, clients }: Screen, _: &mut Context<Self>) {
        let now_ms = self.machine.tip().time_ms;
        let settle = |transaction: &Transaction| {
            if self.machine.has_run(transaction) {
                Some(Ok(Accepted::Committed))
            } else if transaction.expiry_ms < now_ms {
                Some(Err(Rejection::Expired { expiry_ms: transaction.expiry_ms, now_ms }))
            } else if clients {
                self.environment.admission.welcome(transaction).err().map(Err)
            } else {
                None
            }
        };
        let fates = transactions.iter().map(settle).enumerate();
        let settled = fates.filter_map(|(position, fate)| Some((position, fate?))).collect();
        self.wiring.screened.do_send(Screened { batch, settled });
    }

    fn close(&mut self, Close { reply }: Close, _: &mut Context<Self>) {
        let closed = self.machine.application.close();
        self.environment.or_halt(closed.map(|()| reply.send(()).unwrap_or_default()));
    }
}
