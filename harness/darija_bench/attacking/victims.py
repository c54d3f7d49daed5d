"""Models as the guides of an attack."""

from collections.abc import Sequence

import numpy as np

from darija_bench.models.linear import LinearModel
from darija_bench.models.protocol import Model
from darija_bench.scoring import score
from darija_data.attacks.recipe import Change, Ranking, Scores, Spot
from darija_data.errors import UserError
from darija_data.tasks import Task
from darija_data.text import words


class BlackBox:
    """Any model that gives scores. A word's importance is the probability that the label loses without it."""

    def __init__(self, model: Model, task: Task) -> None:
        self.model, self._task = model, task
        self._scores: dict[str, tuple[float, ...] | None] = {}
        self._left_out: dict[str, Scores] = {}

    def probabilities(self, texts: Sequence[str]) -> Scores:
        if new := [text for text in texts if text not in self._scores]:
            self._scores |= {text: answer.scores for text, answer in score(self.model, self._task, new).items()}
        scores = [self._scores[text] for text in texts]
        if None in scores:
            raise UserError(f"{self.model.info.id} gives labels alone, and guiding an attack needs probabilities.")
        return np.array(scores).reshape(len(texts), len(self._task.labels))

    def importance(self, ranking: Ranking, texts: Sequence[str], labels: Sequence[int]) -> list[Scores]:
        if ranking != "leave-one-out":
            raise self._closed()
        if new := [text for text in texts if text not in self._left_out]:
            self._left_out |= zip(new, self._without_each_word(new), strict=True)
        wholes = zip(texts, labels, self.probabilities(texts), strict=True)
        return [whole[label] - self._left_out[text][:, label] for text, label, whole in wholes]

    def expected_harm(self, spot: Spot, changes: Sequence[Change]) -> Scores:
        raise self._closed()

    def _without_each_word(self, texts: Sequence[str]) -> list[Scores]:
        if isinstance(self.model, LinearModel):
            return [self.model.without_each_word(text) for text in texts]
        shorter = [[(text[: w.start].rstrip(" ") + text[w.end :]).strip(" ") for w in words(text)] for text in texts]
        pooled = self.probabilities([text for variants in shorter for text in variants])
        return np.split(pooled, np.cumsum([len(variants) for variants in shorter])[:-1])

    def _closed(self) -> UserError:
        return UserError(f"White-box attacks need attention and gradients, which {self.model.info.id} does not offer.")
