"""check.py QUORATE FIRMWARE BLS_FIRMWARE EXAMPLE: the light client against real networks."""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from device import Device, powered
from network import Network, running
from pieces import Pieces

FLASH_BUDGET = 96 << 10
RAM_BUDGET = 32 << 10


def refuses(device: Device, request: str, proof: bytes, cause: str) -> None:
    reply = device.ask(request, proof)
    assert reply.startswith("refused") and cause in reply, f"{request}: {reply}"


def proves(device: Device, request: str, proof: bytes, **expected: object) -> None:
    fields = device.verify(request, proof)
    for name, value in expected.items():
        assert fields.get(name) == str(value).lower(), f"{request}: {name} is not {value}: {fields}"
    print(f"  {request[:20]}: proved by {len(proof)} bytes, {fields['instructions']} instructions")


def proves_only(device: Device, request: str, proof: bytes, **expected: object) -> None:
    """As `proves`, after each altered piece has been refused."""
    alterations = list(Pieces(request.split()[0], proof).altered())
    for piece, altered in alterations:
        reply = device.ask(request, altered)
        assert reply.startswith("refused"), f"{request} with another {piece}: {reply}"
    proves(device, request, proof, **expected)
    print(f"    and refused with each of {len(alterations)} alterations")


def rotate_last_validator(network: Network) -> str:
    """Gives node 3's place to the observer, and returns the new set as the device lists it."""
    old, new = (network.status(node)["node"] for node in (3, 4))
    network.enact(f"--rotate {old}={new}")
    return "".join(f"{network.status(node)['node'][:8]}," for node in (0, 1, 2, 4))


def check_permissioned(network: Network, firmware: Path) -> None:
    network.tx("put door shut")
    with powered(firmware, network.checkpoint()) as device:
        before = network.get("/v1/light/blocks/1")
        proves_only(device, "block", before, height=1, hash=network.run("query block 1")["hash"])

        keys = rotate_last_validator(network)
        put = network.tx("put door open")
        failed = network.tx("put door ajar --if-version 9", exit_code=1)
        proof = network.get(f"/v1/light/transactions/{put['id']}")
        refuses(device, f"tx {put['id']}", proof, "follow the changes from epoch 0")
        proves_only(device, "follow", network.get("/v1/light/epochs/1"), epoch=1, validators=keys)
        refuses(device, "block", before, "has moved on")

        proves_only(device, f"tx {put['id']}", proof, height=put["height"], success=True)
        refuses(device, f"tx {failed['id']}", proof, "does not hold for this transaction")
        proof = network.get(f"/v1/light/transactions/{failed['id']}")
        proves(device, f"tx {failed['id']}", proof, success=False)

        present, absent = network.get("/v1/light/kv/door"), network.get("/v1/light/kv/gate")
        proves_only(device, "kv door", present, version=2, value=b"open".hex())
        proves_only(device, "kv gate", absent, absent=True)
        refuses(device, "kv door", absent, "does not hold for this key")
        account = json.loads((network.folder / "node0/genesis.json").read_text())["accounts"][1]
        proof = network.get(f"/v1/light/accounts/{account['id']}")
        proves(device, f"account {account['id']}", proof, balance=account["balance"])
        refuses(device, "block", bytes(8192), "too long")

        sizes = device.verify("sizes")
        print(f"  {sizes['flash']} bytes of flash, {sizes['ram']} of RAM")
        assert int(sizes["flash"]) <= FLASH_BUDGET and int(sizes["ram"]) <= RAM_BUDGET


def check_staked(network: Network, firmware: Path, without_bls: Path) -> None:
    with powered(without_bls, network.checkpoint()) as device:
        assert "build with the feature `bls`" in device.greeting, device.greeting
    while network.status()["epoch"] == 0:
        network.tx("put door shut")
    put = network.tx("put door open")
    with powered(firmware, network.checkpoint()) as device:
        proves_only(device, "follow", network.get("/v1/light/epochs/1"), epoch=1)
        proof = network.get(f"/v1/light/transactions/{put['id']}")
        proves(device, f"tx {put['id']}", proof, success=True, fee=put["receipt"]["fee"])
        proves(device, "kv door", network.get("/v1/light/kv/door"), value=b"open".hex())


def check_example(network: Network, example: Path) -> None:
    url = f"127.0.0.1:{network.base_port + 1}"
    command = [str(example), url, "node0/genesis.json", "accounts/dev0.key"]
    printed = subprocess.check_output(command, cwd=network.folder, text=True)
    print(printed, end="")
    assert "proved: lamp = on" in printed and "proved: fan is absent" in printed


def main() -> None:
    # As an exit, it stops the nodes on its way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    binary, firmware, bls_firmware, example = (Path(path).resolve() for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        print("a permissioned chain")
        with running(binary, Path(scratch, "permissioned"), 5, "--observers 1") as network:
            check_permissioned(network, firmware)
            check_example(network, example)
        print("a chain under stake")
        with running(binary, Path(scratch, "npos"), 4, "--mode npos --epoch-blocks 10") as network:
            check_staked(network, bls_firmware, firmware)


if __name__ == "__main__":
    main()
