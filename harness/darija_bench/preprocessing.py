"""Cleaners that run before a model. Texts otherwise reach it unchanged, and a cleaner is declared in the result."""

from collections.abc import Callable
from typing import NamedTuple

from darija_bench.user_code import load_function
from darija_data.errors import UserError, unknown
from darija_data.text import unify


class Cleaner(NamedTuple):
    name: str | None
    clean: Callable[[list[str]], list[str]]


def _darija(text: str) -> str:
    from darija_data.corpora.preprocess import preprocess

    return preprocess(text)


CLEANERS: dict[str, Callable[[str], str]] = {"unify": unify, "darija": _darija}


def open_cleaner(name: str | None) -> Cleaner:
    """`name` is one of CLEANERS, or `py:FILE:FUNCTION` for a function from one text to one text."""
    if name is None:
        return Cleaner(None, list)
    if name in CLEANERS:
        function = CLEANERS[name]
    elif name.startswith("py:"):
        loaded = load_function(name)
        function, name = loaded.function, f"{loaded.id}@{loaded.sha256[:12]}"
    else:
        raise unknown("cleaner", name, [*CLEANERS, "py:FILE:FUNCTION"])

    def clean(texts: list[str]) -> list[str]:
        cleaned = [function(text) for text in texts]
        if not all(isinstance(text, str) for text in cleaned):
            raise UserError(f"The cleaner {name} must take one text and return one text.")
        return cleaned

    return Cleaner(name, clean)
