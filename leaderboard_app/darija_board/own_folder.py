"""Writing a set of files into a folder, again and again, without touching anything else."""

from collections.abc import Callable, Iterable
from pathlib import Path

from darija_data.errors import UserError

Files = dict[str, Callable[[], bytes]]
"""By relative path, what makes each file."""


def fill(folder: Path, files: Files, manifest: str) -> None:
    """`manifest` names the file that lists what was written. Only what it lists is ever replaced or removed."""
    record = folder / manifest
    try:
        earlier = set(record.read_text(encoding="utf-8").splitlines()) if record.exists() else set()
        foreign = [name for name in files.keys() - earlier if (folder / name).exists()]
        if not earlier and folder.exists():
            foreign += [path.name for path in folder.iterdir() if not path.name.startswith(".")]
        if foreign:
            raise UserError(f"{folder} holds {min(foreign)}, which this command did not write. Choose an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        _list(record, earlier | files.keys())  # so that a run that is cut short can be repeated
        for name, make in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(make())
        for stale in (folder / name for name in earlier - files.keys()):
            if stale.resolve().is_relative_to(folder.resolve()):
                stale.unlink(missing_ok=True)
        _list(record, files)
    except OSError as error:
        raise UserError(f"Cannot write to {folder} ({error.strerror}). Choose another folder.") from error


def _list(record: Path, names: Iterable[str]) -> None:
    record.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8", newline="\n")
