"""Noticing when a user's function would answer differently although its own file is the same.

Retraining the weights that a script loads must not bring back the answers cached for the old ones. So the files and
folders that the script reads are recorded as it runs, and a change in any of them, or in an environment variable that
its source names, gives a new fingerprint. Python cannot see what native code opens, so files of weights near the script
or named in it count too.
"""

import hashlib
import json
import os
import re
import sys
import sysconfig
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from itertools import islice
from pathlib import Path
from typing import Any

from darija_data.files import home, replacing

_NOT_THE_USERS = (sysconfig.get_path("stdlib"), "/proc/", "/sys/", "/dev/")
_WEIGHTS = re.compile(r"\.(?:safetensors|onnx|bin|ftz|gguf|pt|h5|keras|tflite|model|cbm|ubj)$")
_DEPTH, _MOST_FOLDERS = 3, 500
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
        named = (name for name in re.findall(r"""["']([^"'\n]+)["']""", source) if _WEIGHTS.search(name))
        self._note({*named, *_weights_near(script)})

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
        if new := [file for file in files if not file.startswith(_NOT_THE_USERS) and _stamp(file)]:
            self._record["files"] |= {file: _stamp(file) for file in new}
            self._save()

    def _save(self) -> None:
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(self._record))


def _weights_near(script: Path) -> Iterator[str]:
    for folder, inner, names in islice(os.walk(script.parent), _MOST_FOLDERS):
        deeper = len(Path(folder).relative_to(script.parent).parts) < _DEPTH
        inner[:] = sorted(name for name in inner if deeper and not name.startswith("."))
        yield from (str(Path(folder, name)) for name in names if _WEIGHTS.search(name))


def _stamp(file: str) -> list[int] | None:
    path = Path(file)
    try:
        if path.is_dir():
            return [zlib.crc32(repr(sorted({inner.name for inner in path.iterdir()} - {"__pycache__"})).encode())]
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if not _recording or event not in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
            return
        if isinstance(name := arguments[0], str | bytes | os.PathLike):
            writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            # Imports list the folders on the path, where results and logs come and go.
            if not writing and os.fsdecode(name) not in (*sys.path, ".", str(Path.cwd())):
                _recording[-1].add(os.fsdecode(name))

    sys.addaudithook(hook)
