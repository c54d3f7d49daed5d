"""The back end for `baseline`, and for the folders that `darija-bench train --model linear` writes."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from darija_bench.models.labels import answers_from, map_outputs, merging
from darija_bench.models.ngrams import Floats, NgramClassifier
from darija_bench.models.options import ModelOptions
from darija_bench.models.protocol import Batch, ModelInfo, Plan
from darija_bench.models.settings import FOR_ANY_CLASSIFIER, refuse_all_but
from darija_data.errors import UserError
from darija_data.tasks import Task

FILE = "linear.safetensors"
BASELINE = Path(__file__).with_name("baseline")
_BATCH = 4096


def find(spec: str) -> Path | None:
    """The weights that `--model` names, if it names this kind of model."""
    path = (BASELINE if spec == "baseline" else Path(spec).expanduser()) / FILE
    return path if path.is_file() else None


class LinearModel:
    fingerprint = None  # scoring is quicker than a cache

    def __init__(self, path: Path, task: Task, options: ModelOptions) -> None:
        self._classifier = NgramClassifier.load(path)
        name, outputs = path.resolve().parent.name, self._classifier.about["labels"]
        refuse_all_but(options, FOR_ANY_CLASSIFIER, name)
        label_map = map_outputs(outputs, task, options.label_map)
        if label_map is None:
            raise UserError(
                f"{name} answers {', '.join(outputs)}, which does not fit {task.name}. Train a model like it with "
                f"`darija-bench train --task {task.name} --model linear`."
            )
        self._merging = merging(label_map, task)
        self.info = ModelInfo(
            id=name,
            kind="linear",
            backend="numpy",
            sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
            backbone="hashed character n-grams",
            parameters=self._classifier.weights.size + self._classifier.bias.size,
            label_map=label_map,
            label_map_from="user" if options.label_map else "names",
            trained_on=self._classifier.about["trained_on"],
        )

    def without_each_word(self, text: str) -> Floats:
        return self._classifier.without_each_word(text) @ self._merging

    def plan(self, texts: Sequence[str]) -> Plan:
        return Plan(self.info.backend)

    def answer(self, texts: Sequence[str]) -> Iterator[Batch]:
        for start in range(0, len(texts), _BATCH):
            probabilities = self._classifier.probabilities(texts[start : start + _BATCH]) @ self._merging
            yield dict(enumerate(answers_from(probabilities), start))
