"""Checks that the Python example makes the very bytes and id that docs/transactions.md shows."""

from pathlib import Path

from blake3 import blake3
from put import put, sign

page = Path("docs/transactions.md").read_text()
listing = page.split("```text\n")[1].split("```")[0]
shown = bytes.fromhex("".join(line.split("   ")[0] for line in listing.splitlines()))
made = sign(bytes([7] * 32), "demo", 1767225600000, 42, 0, [put("colour", b"green")])
assert shown == made, made.hex()
assert f"Its id is `{blake3(made).hexdigest()}`" in page
