"""float32's labels at bfloat16's speed: the rows that rounding could have flipped are scored again."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
"""A row for each text and a column for each label: log-probabilities, up to a constant in each row."""

_SAFETY = 4
_LEAST_BAND = 0.03
_FIRST_SAMPLE = 32
_LATER_SAMPLE = 2


class Screen:
    """Measures bfloat16's error where it matters, on the rows closest to a tie, and keeps measuring as it goes."""

    def __init__(self) -> None:
        self.error = 0.0
        """The largest change in the gap between two labels so far."""
        self.screened = 0
        self.rescored = 0

    @property
    def pays(self) -> bool:
        """Whether few enough rows need both passes that two are quicker than one in float32."""
        return self.screened < 8 * _FIRST_SAMPLE or self.rescored < self.screened / 2

    def correct(self, rough: Scores, exact: Callable[[Sequence[int]], Scores]) -> Scores:
        """`exact` scores the rows at the given positions in float32."""
        finite = np.isfinite(rough.sum(axis=1))
        scores = np.where(finite[:, None], rough, 0)
        best = np.sort(scores, axis=1)
        margins = best[:, -1] - best[:, -2]
        order = np.argsort(margins, kind="stable")
        done, sample = 0, min(max(_FIRST_SAMPLE - self.rescored, _LATER_SAMPLE), len(order))
        while (due := max(sample, int((margins < max(_SAFETY * self.error, _LEAST_BAND)).sum()))) > done:
            rows = order[done:due]
            scores[rows] = exact(rows.tolist())
            measured = rows[finite[rows]]
            self.error = float(np.ptp(scores[measured] - rough[measured], axis=1).max(initial=self.error))
            done = due
        self.screened += len(rough)
        self.rescored += done
        return scores
