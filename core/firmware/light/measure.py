"""measure.py FIRMWARE: the figures of `docs/light-client.md`, from what `light_proofs` prints."""

import sys
from pathlib import Path

from device import powered


def main() -> None:
    checkpoint, *requests = sys.stdin.read().splitlines()
    with powered(Path(sys.argv[1]), bytes.fromhex(checkpoint)) as device:
        for request in requests:
            words = request.split()
            millions = int(device.verify(request)["instructions"]) / 1e6
            print(f"{words[0]}: {len(words[-1]) // 2} bytes, {millions:.1f} million instructions")
        sizes = device.verify("sizes")
    print(", ".join(f"{name}: {int(sizes[name]) / 1024:.1f} KiB" for name in ("flash", "ram")))


if __name__ == "__main__":
    main()
