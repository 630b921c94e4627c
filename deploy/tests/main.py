"""Runs what `quorate testnet --deploy` writes, and the unit's commands. See .ci/checks/deploy."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import control_plane
from control_plane import evict, kubectl, objects
from pod import Pod
from sandbox import (
    DEPLOY,
    QUORATE,
    Container,
    Host,
    entrypoint,
    eventually,
    make_bridge,
    publish_names,
    quorate,
    run,
    succeeds,
)

# Takes the arguments of `kubectl exec --stdin POD --container prepare -- COMMAND...`.
KUBECTL_EXEC = '#!/bin/sh\nenter="{}/$3.$5"; shift 6; exec sh "$enter" "$@"\n'


def put(network: str, key: str, *flags: str) -> None:
    quorate("tx", "put", key, "1", "--key", f"{network}/accounts/dev0.key", *flags)


def check_unit() -> None:
    lines = (DEPLOY / "quorate.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    quorate("testnet", "--chain-id", "unit", "--out", "unit", "--validators", "1")
    mounts = [(Path("unit/node0"), f"/var/lib/{unit['StateDirectory']}", False)]
    command = unit["ExecStart"].removeprefix("/usr/local/bin/").split()
    node = Container(Host(), command, mounts)
    node.start()
    eventually("readiness", node.passes, ["curl", "--fail", "http://127.0.0.1:7401/readyz"])
    run("sh", "-c", f"MAINPID={node.pid}; {unit['ExecReload']}")
    eventually("the reload", lambda: "SIGHUP" in node.log.read_text())
    node.stop()


def check_compose() -> None:
    quorate("testnet", "--chain-id", "Demo_1", "--out", "compose", "--deploy", "compose")
    project = run("docker-compose", "--file", "compose/compose.yaml", "config", "--format", "json")
    services = json.loads(project)["services"]
    nodes = {}
    for name, service in services.items():
        mounts = [(Path(it["source"]), it["target"], False) for it in service["volumes"]]
        nodes[name] = Container(Host(), entrypoint() + service["command"], mounts)
        nodes[name].start()

    def is_healthy(name: str) -> bool:
        return nodes[name].passes(services[name]["healthcheck"]["test"][1:])

    def url(name: str) -> str:
        return f"http://{nodes[name].host.address}:{services[name]['ports'][0]['target']}"

    def publish_and_wait() -> None:
        publish_names({name: node.host for name, node in nodes.items()})
        for name in nodes:
            eventually(f"the health of {name}", is_healthy, name)

    # The names come only after the nodes have failed to look them up.
    eventually("a failed look-up", lambda: "cannot look it up" in nodes["node0"].log.read_text())
    assert not is_healthy("node0")
    publish_and_wait()
    put("compose", "first", "--node", url("node3"))

    # Every address changes under the running nodes, so only new look-ups can link them again.
    for node in nodes.values():
        node.host.take_new_address()
    publish_names({})
    eventually("the loss of the links", lambda: not is_healthy("node0"))
    publish_and_wait()
    put("compose", "moved", "--node", url("node0"))
    for node in nodes.values():
        node.stop()


def send_data() -> None:
    stand_in = Path("stand-ins/kubectl").resolve()
    stand_in.parent.mkdir(exist_ok=True)
    stand_in.write_text(KUBECTL_EXEC.format(Path.cwd()))
    stand_in.chmod(0o755)
    path = f"{stand_in.parent}:{os.environ['PATH']}"
    subprocess.run(["cluster/send-data.sh"], env={**os.environ, "PATH": path}, check=True)
    assert not list(Path("cluster").glob("node*/data")), "a second copy of a lease is left"


def check_kubernetes() -> None:
    shape = ["--observers", "1", "--deploy", "kubernetes"]
    quorate("testnet", "--chain-id", "demo", "--out", "cluster", *shape)
    run("shellcheck", "cluster/send-data.sh")
    control_plane.start()
    kubectl("apply", "--validate=strict", "--kustomize", "cluster")
    eventually("five pods", lambda: len(objects("pods")) == 5)
    pods = {name: Pod(manifest) for name, manifest in objects("pods").items()}
    observer, first, second, *_ = sorted(pods)

    def client(name: str) -> list[str]:
        return ["--node", pods[name].url(), "--token", "cluster/api.token"]

    def role(name: str) -> str:
        return str(quorate("ops", "status", *client(name))["role"])

    def start_nodes(*names: str) -> None:
        for name in names:
            pods[name].start_node()
        publish_names({pod.dns_name: pod.host for pod in pods.values()})
        for name in names:
            eventually(f"the probes of {name}", pods[name].passes_probes)

    for pod in pods.values():
        pod.start_preparing()
    send_data()
    start_nodes(*pods)
    assert [role(name) for name in sorted(pods)] == ["observer", *4 * ["validator"]]
    put("cluster", "first", *client(observer))
    assert not succeeds(QUORATE, "ops", "status", "--node", pods[first].url())

    for name in pods:
        control_plane.mark_ready(name)
    (budget,) = objects("pdb")
    eventually("the budget", lambda: objects("pdb")[budget]["status"]["currentHealthy"] == 4)
    assert evict(observer) and evict(first) and not evict(second)

    def replace(name: str, *, lose_volume: bool) -> None:
        pods[name].node.stop()
        if lose_volume:
            shutil.rmtree(pods[name].volumes["home"])
        eventually("a new pod", lambda: name in objects("pods"))
        pods[name] = Pod(objects("pods")[name])
        pods[name].start_preparing()

    replace(first, lose_volume=False)
    start_nodes(first)
    assert role(first) == "validator"

    # A pod that has lost its volume waits, and then votes only once it is readmitted.
    replace(second, lose_volume=True)
    send_data()
    put("cluster", "without", *client(first))
    assert pods[second].prepare.process.poll() is None
    Path("cluster/node1/data").mkdir()
    send_data()
    pods[second].start_node()
    publish_names({pod.dns_name: pod.host for pod in pods.values()})
    eventually("its catching up", succeeds, "curl", "--fail", f"{pods[second].url()}/readyz")
    assert role(second) == "mute" and not pods[second].passes_probes()
    quorate("validators", "readmit", "--key", "cluster/node1/node.key", *client(second))
    eventually("its readmission", pods[second].passes_probes)
    assert role(second) == "validator"


if __name__ == "__main__":
    make_bridge()
    for check in (check_unit, check_compose, check_kubernetes):
        publish_names({})
        check()
        print(f"{check.__name__}: passed", flush=True)
