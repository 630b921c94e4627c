//! All of a simulated node but its application.

use std::sync::Arc;

use quorate_actors::replace::{Installed, Replacements};
use quorate_actors::snapshot::{self, Shelf, Snapshot};
use quorate_actors::{
    Admission, Application, Archive, Clock, Fatal, Node, Parts, Recovered, Transport,
};
use quorate_core_sim::keys::NodeId;

use super::taps::{Drive, Signer};
use super::threads::Scheduler;
use crate::Setup;
use crate::program::Cast;

/// A node that needs only an application to start.
pub struct Launch<'a> {
    pub(super) setup: &'a Setup,
    pub(super) cast: &'a Cast,
    pub(super) node: NodeId,
    pub(super) drive: Drive,
    pub(super) archive: Arc<dyn Archive>,
    pub(super) transport: Arc<dyn Transport>,
    pub(super) replacements: Replacements,
    pub(super) recovered: Recovered,
    pub(super) snapshots: Shelf,
    pub(super) clock: Clock,
    pub(super) override_lost_lease: bool,
}

impl Launch<'_> {
    /// [`snapshot::open_application`], with the machine's log and snapshots.
    pub fn open<A: Application>(
        &self,
        open: impl Fn() -> Result<A, Fatal>,
        import: impl FnOnce(&Snapshot) -> Result<(), Fatal>,
    ) -> Result<A, Fatal> {
        snapshot::open_application(&self.snapshots, &*self.archive, open, import)
    }

    /// Starts it on the machine's log, network and clock.
    pub fn start(
        self,
        application: impl Application,
        admission: Arc<dyn Admission>,
    ) -> Result<Node, Fatal> {
        self.start_installed(Installed::new(application, admission))
    }

    pub(super) fn start_installed(self, installed: Installed) -> Result<Node, Fatal> {
        let admission = installed.admission.clone();
        let (chain, reporter) = (self.cast.chain.clone(), self.drive.reporter.clone());
        installed.start(Parts {
            chain: chain.clone(),
            genesis: self.cast.genesis.clone(),
            limits: self.setup.limits,
            settings: self.setup.settings,
            transport: self.transport,
            keys: Arc::new(Signer { keys: self.cast.keys(self.node), chain, reporter }),
            application: (),
            admission,
            archive: self.archive,
            storage: Box::new(self.drive),
            recovered: self.recovered,
            snapshots: self.snapshots,
            clock: self.clock,
            placement: Scheduler::PLACEMENT,
            override_lost_lease: self.override_lost_lease,
            replacements: self.replacements,
        })
    }
}
