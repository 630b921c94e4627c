//! A kustomization, with a StatefulSet of validators and one of observers.
//!
//! A pod can't tell a new volume from a lost one, so nothing in the cluster may make a lease. The
//! one lease of each key is in its home's `data`, which a script moves into the pod's volume.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

use super::{fill, project};
use crate::home::{Genesis, KEY_FILE, PUBLIC, write_new};
use crate::localnet::Testnet;

const KUSTOMIZATION: &str = "kustomization.yaml";
const OBJECTS: &str = "kubernetes.yaml";
const SCRIPT: &str = "send-data.sh";
pub(super) const FILES: [&str; 3] = [KUSTOMIZATION, OBJECTS, SCRIPT];
const EXECUTABLE: u32 = 0o755;

/// The nodes of each StatefulSet.
fn roles(testnet: &Testnet) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    [("validator", 0..testnet.validators), ("observer", testnet.validators..testnet.size())]
        .into_iter()
        .filter(|(_, nodes)| !nodes.is_empty())
}

fn pod(testnet: &Testnet, node: usize) -> String {
    let (role, nodes) = roles(testnet)
        .find(|(_, nodes)| nodes.contains(&node))
        .expect("every node is a validator or an observer");
    format!("{}-{role}-{}", project(testnet), node - nodes.start)
}

/// It leaves out the namespace, so that the files suit any.
pub(super) fn host(testnet: &Testnet, node: usize) -> String {
    format!("{}.{}-peers", pod(testnet, node), project(testnet))
}

pub(super) fn write(testnet: &Testnet, genesis: &Genesis, image: &str, dir: &Path) -> Result<()> {
    let (project, (peer, api)) = (project(testnet), testnet.listeners(0));
    let quorum = genesis.validator_set()?.quorum();
    let fill_common = |template: &str| {
        fill(
            template,
            &[
                ("project", &project),
                ("image", &image),
                ("peer_port", &peer.port()),
                ("api_port", &api.port()),
                ("quorum", &quorum),
            ],
        )
    };
    let mut kustomization = fill_common(include_str!("kustomization.yaml.in"));
    let mut objects = fill_common(include_str!("kubernetes.yaml.in"));
    let mut script = include_str!("send-data.sh").to_owned();
    let stateful_set = fill_common(include_str!("kubernetes-nodes.yaml.in"));
    for (role, nodes) in roles(testnet) {
        objects += &fill(&stateful_set, &[("role", &role), ("replicas", &nodes.len())]);
        kustomization += &format!("  - name: {project}-{role}-keys\n    files:\n");
        for node in nodes {
            let pod = pod(testnet, node);
            kustomization += &format!("      - {pod}=node{node}/{KEY_FILE}\n");
            script += &format!("send node{node} {pod}\n");
        }
    }
    write_new(&dir.join(KUSTOMIZATION), &kustomization, PUBLIC)?;
    write_new(&dir.join(OBJECTS), &objects, PUBLIC)?;
    write_new(&dir.join(SCRIPT), &script, EXECUTABLE)
}
