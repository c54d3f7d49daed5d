"""Loading the function that a user names as `py:FILE:FUNCTION`."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from darija_data.errors import UserError, unknown


class UserFunction(NamedTuple):
    function: Callable[..., Any]
    id: str
    """Without the folder, so that it can be published."""
    sha256: str


def split_spec(spec: str) -> tuple[Path, str]:
    file, _, name = spec.removeprefix("py:").rpartition(":")
    if not file or not name.isidentifier():
        raise UserError(f"Write '{spec}' as py:FILE:FUNCTION, such as py:my_model.py:predict.")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no file {file}. Give its path from the current folder.")
    return path, name


def load_function(spec: str) -> UserFunction:
    path, name = split_spec(spec)
    source = path.read_bytes()
    sha256 = hashlib.sha256(source).hexdigest()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    module = sys.modules[f"_user_{sha256}"] = ModuleType(f"_user_{sha256}")
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    functions = {key: value for key, value in vars(module).items() if callable(value) and not key.startswith("__")}
    if name not in functions:
        raise unknown(f"function in {path.name}:", name, functions)
    return UserFunction(functions[name], f"py:{path.name}:{name}", sha256)
