//! What clients and operators do, and see.

use bytes::Bytes;
use quorate_actors::{Accepted, Fatal, Node, Rejection};
use quorate_core::{Digest, Height};

use super::World;
use crate::checker::Verdict;
use crate::machine::DAWN_MS;
use crate::report::{Answer, Report};
use crate::transaction::Head;
use crate::{Action, HostId, Millis};

impl World {
    /// The true time, in milliseconds since 1970.
    pub fn time_of_day_ms(&self) -> u64 {
        DAWN_MS + self.now()
    }

    /// A new, signed transaction that expires after `lifetime`. A workload ignores the rest.
    pub fn transaction(&mut self, action: Action, lifetime: Millis, padding: usize) -> Bytes {
        self.serials += 1;
        let (serial, expiry_ms) = (self.serials, self.time_of_day_ms() + lifetime);
        match self.setup.workload {
            Some(workload) => workload(&self.cast.chain, serial, expiry_ms),
            None => Head { serial, expiry_ms, action }.sign(padding),
        }
    }

    /// The node on `host`, which must be running.
    pub fn node(&self, host: HostId) -> &Node {
        &self.machines[host].running.as_ref().expect("the node is running").node
    }

    /// Makes a request of a running node, and does not wait for the answer.
    pub(super) fn call(
        &self,
        host: HostId,
        request: impl AsyncFnOnce(Node) -> Result<Report, Fatal> + 'static,
    ) {
        let Some(running) = &self.machines[host].running else { return };
        let (node, reporter) = (running.node.clone(), running.reporter.clone());
        actix::spawn(async move { request(node).await.map(|report| reporter.send(report)) });
    }

    /// Offers `transactions` to a node. Its answers show in [`Self::fate`].
    pub fn submit(&self, host: HostId, transactions: Vec<Bytes>) {
        self.call(host, async |node| {
            let fates = node.submit(transactions.clone()).await?.into_iter().map(|(_, fate)| fate);
            Ok(Report::Answered(Answer::Submitted(transactions.into_iter().zip(fates).collect())))
        });
    }

    /// What the node last answered when it was offered `transaction`.
    pub fn fate(&self, host: HostId, transaction: &[u8]) -> Option<Result<Accepted, Rejection>> {
        self.seen[host].fates.get(&Digest::of(transaction)).map(|(_, fate)| fate.clone())
    }

    /// The transactions that the present run of a node has accepted, and that have not committed.
    pub(crate) fn owed(&self, host: HostId) -> Vec<Digest> {
        let accepted = (self.machines[host].lives, Ok(Accepted::Pending));
        let owed = self.seen[host].fates.iter().filter(|(_, fate)| **fate == accepted);
        owed.map(|(id, _)| *id).filter(|id| self.checker.ran_at(id).is_none()).collect()
    }

    /// Makes a linearizable read, for the checker to judge.
    pub fn read(&self, host: HostId) {
        let acknowledged = self.checker.acknowledged;
        self.call(host, async move |node| {
            let height = node.read_barrier().await?.min(node.tip().borrow().height);
            Ok(Report::Answered(Answer::Barrier { acknowledged, height }))
        });
    }

    pub(crate) fn ask_pool(&self, host: HostId, id: Digest) {
        self.call(host, async move |node| {
            Ok(Report::Answered(Answer::Pool(id, node.pool_status(id).await?)))
        });
    }

    pub(crate) fn ask_status(&self, host: HostId) {
        self.call(host, async |node| {
            Ok(Report::Answered(Answer::Status(Box::new(node.status().await?))))
        });
    }

    /// The height that the node has applied; 0 if it is not running.
    pub fn height(&self, host: HostId) -> Height {
        self.machines[host].running.as_ref().map_or(0, |running| running.node.tip().borrow().height)
    }

    /// The height at which `transaction` has committed.
    pub fn committed_at(&self, transaction: &[u8]) -> Option<Height> {
        self.checker.ran_at(&Digest::of(transaction))
    }

    /// Whether every honest node that is running has applied the whole chain.
    pub fn is_level(&self) -> bool {
        let mut hosts = self.hosts().filter(|host| self.is_running(*host) && self.is_honest(*host));
        hosts.all(|host| self.height(host) == self.chain_height())
    }

    /// How many transactions' signatures the machine has checked.
    pub fn signatures_checked(&self, host: HostId) -> u64 {
        self.seen[host].verified
    }

    /// How many votes and proposals all machines have signed.
    pub fn signatures_made(&self) -> u64 {
        self.seen.iter().map(|seen| seen.signed).sum()
    }

    /// How many [reads](Self::read) the machine has answered.
    pub fn reads_passed(&self, host: HostId) -> u64 {
        self.seen[host].reads
    }

    /// The warnings and errors that the machine has logged.
    pub fn warnings(&self, host: HostId) -> &[String] {
        &self.seen[host].warnings
    }

    /// Checks that the machine's disk holds every block that was ever acknowledged. A replaced
    /// store is read through its node, which must be running.
    pub fn audit(&mut self, host: HostId) -> Verdict {
        let machine = &self.machines[host];
        let archive = match &machine.running {
            Some(running) if !machine.keeps_log => Ok(running.archive.clone()),
            _ => machine.files.archive(self.cast.chain.genesis),
        };
        match archive {
            Ok(archive) => self.checker.audit(host, &*archive),
            Err(cause) => self.failed(host, cause),
        }
    }
}
