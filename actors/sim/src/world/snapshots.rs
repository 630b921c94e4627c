//! What the program around a node does about snapshots: pruning below them, and starting again.

use quorate_actors::LaneId;
use quorate_actors::log::{MemoryDisk, Retention};
use quorate_actors::snapshot::SnapshotSettings;
use quorate_core::Height;

use super::World;
use crate::HostId;
use crate::checker::Verdict;

impl World {
    /// Changes the machine's choices from its node's next start.
    pub fn set_snapshots(&mut self, host: HostId, settings: SnapshotSettings) {
        self.machines[host].snapshot_settings = settings;
    }

    /// The disk of the machine's snapshots, to look at or to break.
    pub fn snapshot_disk(&self, host: HostId) -> &MemoryDisk {
        &self.machines[host].files.snapshots
    }

    /// The height of the running node's latest snapshot; 0 if it has none.
    pub fn snapshot_height(&self, host: HostId) -> Height {
        self.node(host).snapshots().latest().map_or(0, |latest| latest.height())
    }

    /// The lowest block that the running node has whole.
    pub fn first_height(&self, host: HostId) -> Height {
        self.machines[host].running.as_ref().map_or(0, |running| running.archive.first_height())
    }

    /// Removes from the running node's log all that its snapshots allow.
    pub fn prune(&mut self, host: HostId) -> Verdict {
        self.free_disk_up_to(host, &[], Height::MAX)
    }

    /// As [`Self::prune`], and drops the bodies of `lanes` too, without the usual delay. Like the real
    /// node, it keeps the blocks that its state on disk lacks.
    pub fn free_disk(&mut self, host: HostId, lanes: &[LaneId]) -> Verdict {
        self.free_disk_up_to(host, lanes, self.machines[host].files.state().height)
    }

    fn free_disk_up_to(&mut self, host: HostId, lanes: &[LaneId], limit: Height) -> Verdict {
        let Some(running) = &self.machines[host].running else { return Ok(()) };
        let Some(floor) = running.node.snapshots().floor() else { return Ok(()) };
        let Some(pruner) = running.pruner.clone() else { return Ok(()) };
        let floor = floor.min(limit);
        let (archive, window_ms) = (running.archive.clone(), self.setup.limits.max_lifetime_ms);
        let before = (archive.first_summary(), archive.first_height());
        let mut retention = Retention::new(pruner, Some(1), window_ms);
        let mut steps = std::iter::repeat_with(|| retention.step(floor, lanes, u64::MAX));
        let last = steps.find(|step| *step != Ok(true));
        self.count("blocks pruned", archive.first_summary() - before.0);
        self.count("blocks no longer whole", archive.first_height() - before.1);
        if let Some(Err(cause)) = last {
            self.failed(host, cause)?;
            self.kill(host);
        }
        Ok(())
    }

    /// Stops the node cleanly, to start it again once it has.
    pub(super) fn snapshot_arrived(&mut self, host: HostId) {
        self.count("snapshots fetched", 1);
        let restarts = !self.is_stopping(host);
        self.stop(host);
        self.machines[host].running.iter_mut().for_each(|running| running.restarts = restarts);
    }
}
