//! A disk that takes no more.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::cluster::{Cluster, assert_has};
use crate::doctor::finding;
use crate::files::{copy, shown};
use crate::traffic::{GENTLE, Pace};

const BULKY: Pace = Pace { value_bytes: 8 << 10, ..GENTLE };

/// A small tmpfs, in a mount namespace that lasts as long as its one process's input is open.
struct SmallDisk {
    holder: Child,
    root: PathBuf,
}

impl SmallDisk {
    fn mount(at: &Path) -> Option<Self> {
        let script = r#"mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && exec cat"#;
        [&["--mount"][..], &["--map-root-user", "--mount"]].into_iter().find_map(|flags| {
            let mut command = Command::new("unshare");
            command.args(flags).args(["sh", "-c", script]).arg(at);
            let holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
            let root = format!("/proc/{}/root{}", holder.id(), shown(at)).into();
            let mut disk = Self { holder, root };
            BufReader::new(disk.holder.stdout.take()?).lines().next().map(|_| disk)
        })
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.holder.wait();
    }
}

#[test]
fn a_full_disk_stops_the_node_which_recovers_once_there_is_room() {
    let mount_point = tempfile::tempdir().unwrap();
    let Some(disk) = SmallDisk::mount(mount_point.path()) else {
        return eprintln!("skipped: it needs `unshare` and the right to make a mount namespace");
    };
    let mut cluster = Cluster::new();
    cluster.stop(3);
    let data = cluster.network.home(3).join("data");
    copy(&data, &disk.root.join("data"));
    fs::remove_dir_all(&data).unwrap();
    symlink(disk.root.join("data"), &data).unwrap();
    cluster.start_all();
    cluster.commit(3, 3);

    let ballast = disk.root.join("ballast");
    let filled = io::copy(&mut io::repeat(1), &mut File::create(&ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), ErrorKind::StorageFull);
    finding(&cluster, "--home node3", "disk_full", "is full");
    let load = cluster.load(BULKY);
    let message = [shown(&data), "No space left on device"];
    assert_has(&cluster.death(3), &message);
    finding(&cluster, "--home node3", "stopped", "not running");
    finding(&cluster, "--home node3", "disk_full", "is full");
    cluster.progress(3);
    assert_has(&cluster.refusal(3), &message);
    drop(load);

    fs::remove_file(ballast).unwrap();
    assert_recovers(cluster);
}

#[test]
fn a_limit_on_file_size_stops_the_node_which_recovers_without_it() {
    let mut cluster = Cluster::new();
    cluster.commit(3, 3);
    let pid = Pid::from_raw(cluster.network.pid(3).unwrap().try_into().unwrap());
    let limit = Some(256 << 10);
    prlimit(pid, Resource::Fsize, Rlimit { current: limit, maximum: limit }).unwrap();
    let load = cluster.load(BULKY);
    assert_has(&cluster.death(3), &[shown(&cluster.data(3, "")), "File too large"]);
    cluster.progress(3);
    drop(load);
    assert_recovers(cluster);
}

fn assert_recovers(mut cluster: Cluster) {
    cluster.start_all();
    // Now no block commits without its vote.
    cluster.stop(0);
    cluster.audit(&[]);
    cluster.stop(3);
    cluster.verify(3).succeeded();
}
