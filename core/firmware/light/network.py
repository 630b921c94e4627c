"""A real network of `quorate` processes, on loopback."""

import http.client
import json
import random
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 300


def wait_for(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"never happened: {what}")
        time.sleep(0.1)


def free_ports(count: int) -> int:
    """The first of `count` free ports in a row, below those that the kernel hands out."""
    for _ in range(100):
        first = random.randrange(10_000, 30_000)
        try:
            with ExitStack() as held:
                for port in range(first, first + count):
                    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
                        held.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", port))
        except OSError:
            continue
        return first
    raise OSError(f"found no {count} free ports in a row")


class Network:
    """Requests go to node 0."""

    def __init__(self, binary: Path, folder: Path, nodes: int) -> None:
        self.binary, self.folder = binary, folder
        self.base_port = free_ports(2 * nodes)

    def offline(self, line: str, exit_code: int = 0) -> dict[str, Any]:
        command = [str(self.binary), *line.split(), "--output", "json"]
        ended = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        if ended.returncode != exit_code:
            raise RuntimeError(f"quorate {line}: {ended.stderr.decode()}")
        result: dict[str, Any] = json.loads(ended.stdout)
        return result

    def run(self, line: str, exit_code: int = 0) -> dict[str, Any]:
        return self.offline(f"{line} --node 127.0.0.1:{self.base_port + 1}", exit_code)

    def tx(self, line: str, exit_code: int = 0) -> dict[str, Any]:
        return self.run(f"tx {line} --key accounts/dev0.key --timeout 120", exit_code)

    def enact(self, change: str) -> None:
        """Has a quorum approve these flags of `validators propose`, which ends the epoch."""
        self.run(f"validators propose {change} --out change.json")
        for node in range(json.loads(self.get("/v1/validators"))["quorum"]):
            self.offline(f"validators approve change.json --key node{node}/node.key")
        self.run("validators submit change.json --key node0/node.key")

    def checkpoint(self) -> bytes:
        return bytes.fromhex(self.offline("checkpoint --genesis node0/genesis.json")["hex"])

    def get(self, path: str, node: int = 0) -> bytes:
        port = self.base_port + 2 * node + 1
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            reply = connection.getresponse()
            if reply.status != 200:
                raise ConnectionError(f"{path}: {reply.read().decode()}")
            return reply.read()
        finally:
            connection.close()

    def status(self, node: int = 0) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.get("/v1/status", node))
        return status

    def is_ready(self, node: int) -> bool:
        try:
            return bool(self.status(node)["ready"])
        except ConnectionError:
            return False


@contextmanager
def running(binary: Path, folder: Path, nodes: int, flags: str) -> Iterator[Network]:
    """Makes a network in the new `folder`, with these flags of `quorate testnet`."""
    folder.mkdir()
    network = Network(binary, folder, nodes)
    network.offline(f"testnet --chain-id light --out . --base-port {network.base_port} {flags}")
    with ExitStack() as started:
        processes = []
        for node in range(nodes):
            log = started.enter_context((folder / f"node{node}.log").open("w"))
            command = [str(binary), "run", "--home", f"node{node}"]
            processes.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            started.enter_context(processes[-1])
            started.callback(processes[-1].kill)

        def all_ready() -> bool:
            for node, process in enumerate(processes):
                if process.poll() is not None:
                    raise RuntimeError((folder / f"node{node}.log").read_text())
            return all(network.is_ready(node) for node in range(nodes))

        wait_for("all nodes are ready", all_ready)
        yield network
