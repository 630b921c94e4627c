"""Stands in for a container engine, with bubblewrap and network namespaces.

It expects to be root in namespaces of its own, whose end removes all that it makes.
"""

import itertools
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

QUORATE = Path(os.environ["QUORATE"]).resolve()
DEPLOY = Path(__file__).resolve().parent.parent
GATEWAY = "10.88.0.1"
PATIENCE_SECONDS = 120
_serials = itertools.count(2)


def run(*command: str | Path, stdin: str = "") -> str:
    """Gives the output of a command that must succeed."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def eventually(what: str, holds: Callable[..., bool], *arguments: object) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds(*arguments):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.3)


def quorate(*arguments: str | Path) -> Any:
    return json.loads(run(QUORATE, *arguments, "--output", "json"))


def entrypoint() -> list[str]:
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("ENTRYPOINT "))
    return list(json.loads(line.removeprefix("ENTRYPOINT ")))


def make_bridge() -> None:
    run("mount", "-t", "tmpfs", "none", "/run")
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "hub", "type", "bridge")
    run("ip", "address", "add", f"{GATEWAY}/24", "dev", "hub")
    run("ip", "link", "set", "hub", "up")


class Host:
    """A network namespace on the bridge."""

    def __init__(self) -> None:
        self.namespace = f"host{next(_serials)}"
        run("ip", "netns", "add", self.namespace)
        far_end = ["peer", "name", "eth0", "netns", self.namespace]
        run("ip", "link", "add", self.namespace, "type", "veth", *far_end)
        run("ip", "link", "set", self.namespace, "master", "hub", "up")
        for device in ("lo", "eth0"):
            run("ip", "-n", self.namespace, "link", "set", device, "up")
        self.take_new_address()

    def take_new_address(self) -> None:
        self.address = f"10.88.0.{next(_serials)}"
        run("ip", "-n", self.namespace, "address", "flush", "dev", "eth0")
        run("ip", "-n", self.namespace, "address", "add", f"{self.address}/24", "dev", "eth0")


def publish_names(hosts: dict[str, Host]) -> None:
    """Rewrites the file that every container has as /etc/hosts."""
    Path("hosts").write_text("".join(f"{host.address} {name}\n" for name, host in hosts.items()))


@dataclass
class Container:
    """A read-only root with this machine's /usr, the program under test, and some volumes."""

    host: Host
    command: list[str]
    mounts: list[tuple[Path, str, bool]]
    """Each one's source, its target, and whether it is read-only."""
    environment: dict[str, str] = field(default_factory=dict)
    folder: str = "/"

    def wrapper(self) -> list[str]:
        """The start of a command line that runs something inside it."""
        words = ["ip", "netns", "exec", self.host.namespace, "bwrap", "--cap-drop", "ALL"]
        words += ["--ro-bind", "/usr", "/usr", "--ro-bind", "/proc", "/proc", "--dev", "/dev"]
        for name in ("bin", "lib", "lib64"):
            words += ["--symlink", f"usr/{name}", f"/{name}"]
        program, hosts = (QUORATE, "/image/quorate", True), (Path("hosts"), "/etc/hosts", True)
        for source, target, read_only in [program, hosts, *self.mounts]:
            words += ["--ro-bind" if read_only else "--bind", str(source.resolve()), target]
        words.append("--clearenv")
        for name, value in {"PATH": "/image:/usr/bin", **self.environment}.items():
            words += ["--setenv", name, value]
        return [*words, "--remount-ro", "/", "--chdir", self.folder]

    @property
    def log(self) -> Path:
        return Path(f"{self.host.namespace}.log")

    def start(self) -> None:
        reader, writer = os.pipe()
        words = [*self.wrapper(), "--info-fd", str(writer), *self.command]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(words, stdout=log, stderr=log, pass_fds=[writer])
        os.close(writer)
        with os.fdopen(reader) as info:
            self.pid: int = json.load(info)["child-pid"]

    def wait(self) -> None:
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.log.read_text()

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGTERM)
        self.wait()

    def passes(self, command: list[str]) -> bool:
        assert self.process.poll() is None, self.log.read_text()
        return succeeds(*self.wrapper(), *command)
