"""Adding a neutral sentence."""

from collections.abc import Sequence
from functools import cache

from darija_data.attacks.recipe import Change, Spot
from darija_data.sources import WRITTEN, read_tsv
from darija_data.text import script


def suffix(spots: Sequence[Spot]) -> list[list[Change]]:
    return [
        [Change(len(spot.text), len(spot.text), " " + spot.rng.choice(_sentences())[script(spot.text)])]
        if spot.text.strip()
        else []
        for spot in spots
    ]


@cache
def _sentences() -> list[dict[str, str]]:
    return read_tsv(WRITTEN / "suffixes.tsv")
