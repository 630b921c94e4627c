"""Signs a transaction that sets a key, and commits it. docs/transactions.md explains the bytes.

pip install blake3 cryptography
python put.py http://127.0.0.1:7401 devnet/accounts/dev0.key colour green

QUORATE_TOKEN is sent if it is set. SSL_CERT_FILE names a private authority for https.
"""

import json
import os
import secrets
import struct
import sys
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def sized(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def put(key: str, value: bytes) -> bytes:
    return struct.pack("<I", 1) + sized(key.encode()) + sized(value) + b"\0"  # any version


def sign(
    seed: bytes, chain_id: str, expiry_ms: int, nonce: int, fee: int, instructions: list[bytes]
) -> bytes:
    signer = Ed25519PrivateKey.from_private_bytes(seed)
    body = bytes([1, len(chain_id)]) + chain_id.encode("ascii")
    body += struct.pack("<QQ", expiry_ms, nonce) + signer.public_key().public_bytes_raw()
    body += struct.pack("<HBQH", 0, 0, fee, len(instructions))  # dataspace 0, any lane
    body += b"".join(instructions)
    return body + signer.sign(b"quorate tx 1\0\0\0\0" + body)


def call(url: str, body: bytes | None = None) -> Any:
    request = Request(url, body, {"Content-Type": "application/octet-stream"})
    if token := os.environ.get("QUORATE_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urlopen(request, timeout=60) as reply:
            return json.load(reply)
    except HTTPError as refusal:
        sys.exit(refusal.read().decode())


def main(node: str, key_file: str, key: str, value: str) -> None:
    seed = bytes.fromhex(json.loads(Path(key_file).read_bytes())["secret_key"])
    status = call(f"{node}/v1/status")
    expiry_ms = status["now_ms"] + status["limits"]["max_lifetime_ms"] // 2
    nonce, fee = secrets.randbits(64), int(status["min_fee"])
    if fee > 10:
        sys.exit(f"the node asks a fee of {fee} for each TEU, which is too much to pay on its word")
    transaction = sign(seed, status["chain_id"], expiry_ms, nonce, fee, [put(key, value.encode())])
    print("sending", blake3(transaction).hexdigest(), file=sys.stderr)

    # The same bytes run at most once, however often they are sent.
    reply = {"status": "pending"}
    while reply["status"] != "committed":
        reply = call(f"{node}/v1/transactions?wait=commit", transaction)
    print(json.dumps(reply))
    receipt: Any = reply["receipt"]
    if receipt and not receipt["success"]:
        sys.exit(receipt["error"])


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit("usage: put.py NODE_URL KEY_FILE KEY VALUE")
    main(*sys.argv[1:])
