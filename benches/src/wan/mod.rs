//! A network namespace for each validator, with slow links between them.
//!
//! The program first moves into namespaces of its own, so it changes nothing on the host, and the
//! kernel removes all of this however it ends. Each validator has two interfaces: `wan`, whose
//! packets pass through [`mod@line`], and `api`, a direct link to the load generator.

mod line;

use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use quorate::home::CONFIG_FILE;
use quorate::localnet::{Localnet, Testnet, node_dir};

use crate::setup::this_program;
pub use line::Link;

/// Names the network namespace that the program has left.
const LEFT: &str = "QUORATE_BENCH_LEFT_NAMESPACE";
const UNSHARE: [&str; 2] = ["--net", "--mount"];
/// Runs `quorate run --stop-with-stdin --home HOME` in the namespace that is named like the home.
const LAUNCHER: &str =
    "#!/bin/sh\nexec ip netns exec \"$(basename \"$4\")\" \"$(dirname \"$0\")/quorate\" \"$@\"\n";

fn own_namespace() -> Option<PathBuf> {
    fs::read_link("/proc/self/ns/net").ok()
}

pub fn is_isolated() -> bool {
    env::var_os(LEFT).zip(own_namespace()).is_some_and(|(left, own)| own != left)
}

/// Starts this program afresh in namespaces of its own, and returns once it is in them.
pub fn isolate() -> Result<()> {
    if is_isolated() {
        run("ip link set lo up")?;
        // `Localnet` tries each node's API address, which is in another namespace.
        fs::write("/proc/sys/net/ipv4/ip_nonlocal_bind", "1")?;
        fs::create_dir_all("/run/netns")?;
        return run("mount -t tmpfs tmpfs /run/netns");
    }
    let own = own_namespace().context("this system has no network namespaces")?;
    run(&format!("unshare {} ip link set lo up", UNSHARE.join(" ")))?;
    let mut again = Command::new("unshare");
    again.args(UNSHARE).arg(this_program()?).args(env::args_os().skip(1));
    Err(again.env(LEFT, own).env("NO_PROXY", "*").env("no_proxy", "*").exec().into())
}

/// The namespaces, which go when this is dropped.
pub struct Wan {
    nodes: usize,
}

impl Wan {
    pub fn create(nodes: usize, link: Link) -> Result<Self> {
        ensure!(is_isolated(), "slow links are made only inside this program's own namespaces");
        let wan = Self { nodes };
        let devices: Vec<_> = (0..nodes).map(|node| format!("wan{node}")).collect();
        let line = line::Line::open(&devices)?;
        for (node, device) in devices.iter().enumerate() {
            let inside = format!("ip -netns node{node}");
            let (address, api) = (Self::address(node), api_address(node));
            for command in [
                format!("ip netns add node{node}"),
                format!("ip link set {device} netns node{node} name wan txqueuelen 10000"),
                format!("ip link add api{node} type veth peer name api netns node{node}"),
                format!("ip address add 10.78.{node}.1/24 dev api{node}"),
                format!("ip link set api{node} up"),
                format!("{inside} address add {address}/24 dev wan"),
                format!("{inside} address add {api}/24 dev api"),
                format!("{inside} link set lo up"),
                format!("{inside} link set wan up"),
                format!("{inside} link set api up"),
            ] {
                run(&command)?;
            }
        }
        line.start(link);
        Ok(wan)
    }

    /// Where the other validators reach `node`.
    pub fn address(node: usize) -> Ipv4Addr {
        Ipv4Addr::new(10, 77, 0, node as u8 + 1)
    }

    /// `program`, to be run in the namespace of `node`.
    pub fn command(&self, node: usize, program: &Path) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("node{node}")]).arg(program);
        command
    }

    /// As [`Localnet::create`], with each node in its namespace.
    pub fn localnet(&self, binary: &Path, dir: &Path, mut testnet: Testnet) -> Result<Localnet> {
        testnet.hosts = (0..self.nodes).map(|node| Self::address(node).to_string()).collect();
        // Only this program can reach the namespaces.
        (testnet.config.api.allow_plaintext, testnet.config.api.allow_anonymous) = (true, true);
        testnet.write(dir)?;
        for node in 0..self.nodes {
            let (file, anywhere) =
                (node_dir(dir, node).join(CONFIG_FILE), testnet.listeners(node).1);
            let direct = format!("{}:{}", api_address(node), anywhere.port());
            fs::write(&file, fs::read_to_string(&file)?.replace(&anywhere.to_string(), &direct))?;
        }
        let launcher = dir.join("launcher");
        symlink(binary, dir.join("quorate"))?;
        fs::write(&launcher, LAUNCHER)?;
        fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755))?;
        Localnet::open(&launcher, dir)
    }
}

impl Drop for Wan {
    fn drop(&mut self) {
        // These fail only for what was never made. The line's threads end with their devices.
        for node in 0..self.nodes {
            let _ = run(&format!("ip link delete api{node}"));
            let _ = run(&format!("ip -netns node{node} link delete wan"));
            let _ = run(&format!("ip netns delete node{node}"));
        }
    }
}

fn api_address(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 78, node as u8, 2)
}

fn run(line: &str) -> Result<()> {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    let output = command.args(words).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("can't run `{line}`"))?;
    let cause = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{line}` failed: {}", cause.trim());
    Ok(())
}
