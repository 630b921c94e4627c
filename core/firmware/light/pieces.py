"""Takes a proof apart as `docs/light-client.md` describes it, so that each piece can be altered."""

from collections.abc import Iterator


class Pieces:
    def __init__(self, command: str, proof: bytes) -> None:
        self.proof, self.end = proof, 0
        self.starts: list[tuple[str, int]] = []
        self.block_proof()
        if command != "block":
            {"follow": self.validators, "tx": self.transaction}.get(command, self.state)()
        if self.end != len(proof):
            raise AssertionError(f"the pieces of {command} take {self.end} of {len(proof)} bytes")

    def altered(self) -> Iterator[tuple[str, bytes]]:
        """The proof with one bit of each piece flipped in turn, then cut short and lengthened."""
        for name, at in self.starts:
            yield name, self.proof[:at] + bytes([self.proof[at] ^ 1]) + self.proof[at + 1 :]
        yield "lost end", self.proof[:-1]
        yield "added byte", self.proof + b"\0"

    def take(self, **sizes: int) -> int:
        """Passes these pieces, and gives the last as a number."""
        for name, size in sizes.items():
            start, self.end = self.end, self.end + size
            if size:
                self.starts.append((name, start))
        return int.from_bytes(self.proof[start : self.end], "little")

    def signature(self) -> None:
        self.take(signature=96 if self.take(signature_kind=4) else 64)

    def block(self) -> None:
        self.take(height=8, parent=32, time=8, proposer=2, payload_root=32, count=4, size=4)
        self.take(state_root=32, receipts_root=32)
        self.take(next_validators=32 * self.take(ends_epoch=1))

    def block_proof(self) -> None:
        votes = self.take(version=1, epoch=8, phase=4, view=8, voted_height=8, value=32, votes=2)
        if votes == 0xFFFF:
            self.take(bitmap=self.take(bitmap_size=2))
            self.signature()
        else:
            for _ in range(votes):
                self.take(signer=2)
                self.signature()
        self.block()
        for _ in range(self.take(descendants=2)):
            self.block()

    def validators(self) -> None:
        for _ in range(self.take(validators=2)):
            self.take(bls_key=48 * self.take(key=32, has_bls_key=1))

    def transaction(self) -> None:
        for _ in range(self.take(lanes=2)):
            self.take(lane_id=2, dataspace=2, fault_tolerance=2, transactions=4, lane_bytes=4)
            self.take(teu=8, availability=32, settlement=32)
        self.take(lane=2, turn=4)
        for _ in range(self.take(id_path=2)):
            self.take(id_sibling=32)
        for _ in range(self.take(receipt_path=2)):
            self.take(receipt_sibling=32)
        self.take(receipt=self.take(receipt_size=8))

    def state(self) -> None:
        for _ in range(self.take(state_version=1, steps=2)):
            self.take(bit=1, sibling=32)
        ending = self.take(ending=4)
        if ending == 1:
            self.take(stored=self.take(stored_size=8))
        elif ending == 2:
            size = self.take(other_key=32, other_size=1)
            self.take(other_content=32 if size == 0xFF else size)
