"""The result file: one model on one task, with the per-row predictions that every figure comes from."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import AwareDatetime, Field, ValidationError

from darija_bench.figures.types import Metrics, Summary
from darija_bench.models.protocol import INVALID, REFUSED, ModelInfo
from darija_bench.schema import Strict, explain
from darija_data.errors import UserError
from darija_data.files import replacing
from darija_data.release import Ints

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2_000_000
"""A complete result is under 100 kB."""
_LETTERS = {INVALID: "i", REFUSED: "r"}


def encode_predictions(labels: Iterable[int]) -> str:
    return "".join(_LETTERS.get(label) or str(label) for label in labels)


class SplitResult(Strict):
    sha256: str
    """Of the whole split in the release."""
    predictions: str = Field(pattern=r"^[0-9ir]+$")
    """A character a row, in the split's order: the label's index, `i` for invalid or `r` for refused."""
    truncated: int = Field(default=0, ge=0)
    """How many texts were cut to fit the model."""
    unknown_token_rate: float | None = Field(default=None, ge=0, le=1)
    metrics: Metrics

    @property
    def labels(self) -> Ints:
        codes = np.frombuffer(self.predictions.encode(), dtype=np.uint8).astype(np.int64)
        return np.select([codes == ord(letter) for letter in _LETTERS.values()], list(_LETTERS), codes - ord("0"))


class Run(Strict):
    created: AwareDatetime
    seconds: float
    hardware: str
    versions: dict[str, str]


class Submission(Strict):
    """What only the author knows. `darija-bench submit` adds it, and nothing can check it."""

    training_data: str = Field(min_length=1, max_length=1000)
    trained_on_our_data: bool
    """On any train split of the benchmark, or on the corpora that they come from."""
    trained_on_our_attacks: bool
    licence: str = Field(min_length=1, max_length=100)
    link: str | None = Field(
        default=None, max_length=300, pattern=r"^https?://[\w.-]+(:\d+)?([/?#][\w./?#%&=+~:@,-]*)?$"
    )
    """The model's page or paper."""
    same_as: str | None = Field(default=None, min_length=1, max_length=200)
    """The entry that already had these predictions when this one was submitted."""


class Result(Strict):
    schema_version: Literal[1] = 1
    task: str
    release: str
    name: str = Field(min_length=1, max_length=200)
    """What the entry is called: the model's id, unless `--name` was given."""
    model: ModelInfo
    limit: int | None = Field(default=None, gt=0)
    run: Run
    submission: Submission | None = None
    summary: Summary
    splits: dict[str, SplitResult]

    @property
    def predictions(self) -> dict[str, Ints]:
        return {name: split.labels for name, split in self.splits.items()}

    @property
    def file_name(self) -> str:
        """Legal on every system, whatever the name holds."""
        stem = (
            re.sub(r"[^\w.+-]", "_", self.name.replace("/", "__")).lstrip(".-").encode()[:180].decode(errors="ignore")
        )
        reserved = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d|)(\..*)?", stem)
        return f"_{stem}.json" if reserved else f"{stem}.json"

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each split, a column for each figure."""
        import pandas as pd

        rows = {name: split.metrics.model_dump(exclude={"confusion"}) for name, split in self.splits.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("split")

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as scratch:
            scratch.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8", newline="\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with Path(path).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}.") from error
        if len(content) > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB, so it is not a file that `evaluate` wrote.")
        try:
            return cls.model_validate_json(content.decode("utf-8-sig", errors="replace"))
        except ValidationError as error:
            raise UserError(f"{path} is not a result file as `evaluate` writes them: {explain(error)}") from error


class Results(dict[str, Result]):
    """One model's results, by task."""

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat({task: result.to_pandas() for task, result in self.items()}, names=["task"])
