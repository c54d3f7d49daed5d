"""How close an attacked text stays to its clean text, and the gate that meaning attacks must pass."""

from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import Prefix

from darija_bench.attacking.embedding import cosine
from darija_data.attacks.recipe import Scores
from darija_data.text import script

UNRELATED_PASS = 0.05
Embed = Callable[[Sequence[str]], Scores]
_LONG, _WINDOW = 900, 150  # characters
_REFERENCE_ROWS = 1500
_SHRINKAGE = 0.1


class _Space:
    """Whitened sentence vectors for one script, and the cosine that at most UNRELATED_PASS of clean pairs exceed."""

    def __init__(self, embed: Embed, reference: Sequence[str], clean: Sequence[str]) -> None:
        self._embed = embed
        spread = embed([_excerpts(text, "")[0] for text in reference[:_REFERENCE_ROWS]])
        self._mean = spread.mean(0)
        variances, axes = np.linalg.eigh(np.cov(spread.T))
        self._whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean())
        vectors = self.vectors([_excerpts(text, "")[0] for text in clean])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        unrelated = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        self.threshold = float(np.ceil(1000 * np.quantile(unrelated, 1 - UNRELATED_PASS)) / 1000)

    def vectors(self, texts: Sequence[str]) -> Scores:
        return (self._embed(texts) - self._mean) @ self._whitening


class Similarity:
    """The cosine of whitened sentence vectors.

    The encoder knows little Darija, so it puts all Darija texts close together, and all Arabizi ones closer still.
    Whitening on other texts in the same script, from the `reference`, spreads them out.
    """

    def __init__(self, embed: Embed, reference: Sequence[str], clean: Sequence[str]) -> None:
        spaces = {}
        for name in ("arabic", "latin"):
            known, own = ([text for text in texts if script(text) == name] for texts in (reference, clean))
            if min(len(known), len(own)) >= 20:
                spaces[name] = _Space(embed, known, own)
        self._spaces = spaces or {"arabic": _Space(embed, reference, clean)}
        self.thresholds = {name: space.threshold for name, space in self._spaces.items()}

    def __call__(self, clean: Sequence[str], attacked: Sequence[str]) -> Scores:
        similarity, names = np.zeros(len(clean)), [self._space_of(text) for text in clean]
        for name, space in self._spaces.items():
            if rows := [row for row, its in enumerate(names) if its == name]:
                before, after = zip(*(_excerpts(clean[row], attacked[row]) for row in rows), strict=True)
                similarity[rows] = cosine(space.vectors(before), space.vectors(after))
        return similarity.round(3)

    def gate(self, clean: Sequence[str], attacked: Sequence[str]) -> list[bool]:
        return (self(clean, attacked) > [self.thresholds[self._space_of(text)] for text in clean]).tolist()

    def _space_of(self, text: str) -> str:
        return name if (name := script(text)) in self._spaces else next(iter(self._spaces))


def _excerpts(clean: str, attacked: str) -> tuple[str, str]:
    """Long texts are compared around their first difference, which the encoder might otherwise never reach."""
    if len(clean) <= _LONG:
        return clean, attacked
    start = clean.rfind(" ", 0, max(0, Prefix.similarity(clean, attacked) - _WINDOW)) + 1
    return clean[start : start + 2 * _WINDOW], attacked[start : start + 2 * _WINDOW]
