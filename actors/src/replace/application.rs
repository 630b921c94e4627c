//! The application's seat.

use std::path::Path;
use std::sync::Arc;

use quorate_core::{Chain, Digest, Height};

use super::Replacements;
use crate::snapshot::{self, Shelf, Snapshot};
use crate::{Admission, Application, Archive, Fatal, Node, Parts, Storage};

/// An application's seat. [`Application`] and [`Admission`] give its duties.
pub struct ApplicationSeat<'a> {
    /// The chain.
    pub chain: &'a Chain,
    /// A folder for its state, which may not exist yet.
    pub folder: &'a Path,
    /// The node's snapshots.
    pub snapshots: &'a Shelf,
    /// The committed blocks.
    pub archive: &'a dyn Archive,
}

impl ApplicationSeat<'_> {
    /// [`snapshot::open_application`], with the node's log and snapshots.
    pub fn open<A: Application>(
        &self,
        open: impl Fn() -> Result<A, Fatal>,
        import: impl FnOnce(&Snapshot) -> Result<(), Fatal>,
    ) -> Result<A, Fatal> {
        snapshot::open_application(self.snapshots, self.archive, open, import)
    }
}

/// The answer to a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The last block that it reflects.
    pub height: Height,
    /// JSON text, or `None` if there is nothing at that path.
    pub json: Option<String>,
}

/// Answers `GET /v1/app/{path}` from the committed state. Called from many threads.
pub trait Queries: Send + Sync + 'static {
    /// Reads `path`, which is any text that a client chose. It may wait for the disk.
    fn query(&self, path: &str) -> Result<Reading, Fatal>;
}

type Start = Box<dyn FnOnce(Parts<(), Box<dyn Storage>>) -> Result<Node, Fatal> + Send>;

/// An application that is ready to start.
pub struct Installed {
    /// Its checks on transactions.
    pub admission: Arc<dyn Admission>,
    /// Its answers to clients; by default it has none.
    pub queries: Option<Arc<dyn Queries>>,
    /// The root of its state at height 0; by default zeros.
    pub genesis_root: Digest,
    start: Start,
}

impl Installed {
    /// `application`, whose checks on transactions are `admission`.
    pub fn new(application: impl Application, admission: Arc<dyn Admission>) -> Self {
        let start: Start = Box::new(move |parts| Node::start(parts.running(application)));
        Self { admission, queries: None, genesis_root: Digest::ZERO, start }
    }

    /// [`Node::start`], with this application among `parts`.
    pub fn start(self, parts: Parts<(), Box<dyn Storage>>) -> Result<Node, Fatal> {
        (self.start)(parts)
    }
}

impl Replacements {
    /// Whether the application is replaced.
    pub fn has_application(&self) -> bool {
        self.application.is_some()
    }

    /// Opens the application, if it is replaced.
    pub fn open_application(&self, seat: ApplicationSeat<'_>) -> Result<Option<Installed>, Fatal> {
        self.application.as_ref().map(|open| open(seat)).transpose()
    }
}
