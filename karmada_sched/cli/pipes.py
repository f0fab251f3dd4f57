"""A pipe can be read only once, but ``simulate --against`` reads its input for each run."""

import contextlib
import io
import sys
import tempfile
from pathlib import Path


class Pipes(contextlib.ExitStack):
    """Lets standard input, and any other pipe among the paths, be read by each run."""

    def __init__(self, sources: list[str], members: dict[str, list[str]], *, reads: int) -> None:
        super().__init__()
        self._stdin: bytes | None = None
        self.sources, self.members = sources, members
        if reads > 1:
            self.sources = list(map(self._save, sources))
            self.members = {name: list(map(self._save, each)) for name, each in members.items()}

    def rewind(self) -> None:
        """Standard input stays what it is, and not a file, so that messages call it that."""
        if self._stdin is not None:
            sys.stdin = io.TextIOWrapper(io.BytesIO(self._stdin))

    def _save(self, path: str) -> str:
        if path == "-" and sys.stdin is not None:
            self._stdin = sys.stdin.buffer.read()
            self.callback(setattr, sys, "stdin", sys.stdin)
        elif Path(path).is_fifo():
            copy = Path(self.enter_context(tempfile.TemporaryDirectory())) / Path(path).name
            copy.write_bytes(Path(path).read_bytes())
            return str(copy)
        return path
