"""Noticing when a user's function would answer differently although its own file is the same.

Retraining the weights that a script loads must not bring back the answers cached for the old ones. So the files that
the script reads are recorded as it runs, and a change in any of them, or in an environment variable that its source
names, gives a new fingerprint.
"""

import hashlib
import json
import os
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from darija_data.files import home, replacing

_NOT_THE_USERS = (sysconfig.get_path("stdlib"), "/proc/", "/sys/", "/dev/")
_recording: list[set[str]] = []


class Dependencies:
    def __init__(self, script: Path) -> None:
        source = script.read_text(encoding="utf-8", errors="replace")
        variables = {name: os.environ[name] for name in re.findall(r"""["'](\w+)["']""", source) if name in os.environ}
        key = hashlib.sha256(json.dumps([str(script), str(Path.cwd()), source, variables]).encode()).hexdigest()
        self._path = home() / "answers" / f"{key[:32]}.files.json"
        self._record: dict[str, Any] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        if not self._record or any(_stamp(file) != stamp for file, stamp in self._record["files"].items()):
            self._record = {"fingerprint": uuid.uuid4().hex, "files": {}}
            self._save()
        self.fingerprint: str = self._record["fingerprint"]
        # Weights that native code opens are not seen below, but the script usually names them.
        self._note(set(re.findall(r"""["']([^"'\n]+\.(?:onnx|safetensors|bin|ftz|gguf))["']""", source)))

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install_hook()
        read: set[str] = set()
        _recording.append(read)
        try:
            yield
        finally:
            _recording.pop()
            self._note(read)

    def _note(self, names: set[str]) -> None:
        sources = (source_from_cache(n) if "__pycache__" in n and n.endswith(".pyc") else n for n in names)
        files = {str(Path(name).absolute()) for name in sources} - set(self._record["files"])
        if new := [file for file in files if not file.startswith(_NOT_THE_USERS) and Path(file).is_file()]:
            self._record["files"] |= {file: _stamp(file) for file in new}
            self._save()

    def _save(self) -> None:
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(self._record))


def _stamp(file: str) -> list[int] | None:
    try:
        status = Path(file).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _recording and event == "open":
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _recording[-1].add(os.fsdecode(file))

    sys.addaudithook(hook)
