"""measure.py QUORATE FIRMWARE VALIDATORS MODE: one row of the table in `docs/light-client.md`."""

import sys
import tempfile
from pathlib import Path

from device import powered
from network import running


def main() -> None:
    binary, firmware = (Path(path).resolve() for path in sys.argv[1:3])
    validators, mode = int(sys.argv[3]), sys.argv[4]
    flags = f"--validators {validators} --mode {mode}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        running(binary, Path(scratch, "network"), validators, flags) as network,
    ):
        put = network.tx("put door open")["id"]
        checkpoint, block = network.checkpoint(), network.get("/v1/light/blocks/latest")
        others = {f"tx {put}": f"transactions/{put}", "kv door": "kv/door"}
        proofs = {request: network.get(f"/v1/light/{path}") for request, path in others.items()}
        network.enact("--limit max_block_transactions=1000")
        proofs["follow"] = network.get("/v1/light/epochs/1")
    with powered(firmware, checkpoint) as device:
        millions = int(device.verify("block", block)["instructions"]) / 1e6
        for request, proof in proofs.items():
            device.verify(request, proof)
        sizes = device.verify("sizes")
    flash, ram = (int(sizes[name]) / 1024 for name in ("flash", "ram"))
    print(f"| {mode} | {validators} | {flash:.1f} | {ram:.1f} | {len(block)} | {millions:.1f} |")


if __name__ == "__main__":
    main()
