"""The firmware `light`, in QEMU."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

EMULATE = Path(__file__).resolve().parent.parent / "emulate"
MEMORY_BYTES = 16 << 20


class Device:
    def __init__(self, requests: IO[str], replies: IO[str]) -> None:
        self.requests, self.replies = requests, replies
        self.greeting = self.reply()

    def reply(self) -> str:
        line = self.replies.readline()
        if not line:
            raise EOFError("the firmware has stopped")
        return line.strip()

    def ask(self, request: str, proof: bytes = b"") -> str:
        print(f"{request} {proof.hex()}".strip(), file=self.requests, flush=True)
        return self.reply()

    def verify(self, request: str, proof: bytes = b"") -> dict[str, str]:
        """The fields of a reply that must begin with `ok`."""
        reply = self.ask(request, proof)
        if not reply.startswith("ok "):
            raise AssertionError(f"{request}: {reply}")
        return dict(field.split("=") for field in reply.split()[1:])


@contextmanager
def powered(firmware: Path, checkpoint: bytes) -> Iterator[Device]:
    """Boots a device that trusts `checkpoint`."""
    with tempfile.NamedTemporaryFile() as memory:
        memory.write(len(checkpoint).to_bytes(2, "little") + checkpoint)
        memory.truncate(MEMORY_BYTES)
        memory.flush()
        command, pipe = [str(EMULATE), str(firmware), memory.name], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as emulator:
            try:
                assert emulator.stdin and emulator.stdout
                yield Device(emulator.stdin, emulator.stdout)
            finally:
                emulator.kill()
