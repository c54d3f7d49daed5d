"""The error that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """A problem that the user can fix. Its message names the fix, and the CLI prints it without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(names)}.")


@contextmanager
def on_the_hub(failure: str) -> Iterator[None]:
    """Turn whatever the Hub's client raises into a message that begins with `failure`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the client raises its HTTP library's errors too, and that library varies
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"{failure} ({reason}). Check the name and network; log in with `hf auth login`.") from error
