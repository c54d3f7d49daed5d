"""Matching a model's names for its outputs to a task's labels."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from darija_bench.models.protocol import Answer
from darija_data.errors import UserError, unknown
from darija_data.tasks import Task
from darija_data.text import unify

_HARMFUL = "offensive off offense toxic abusive abuse hate hateful hatespeech insult مسيء"
_OTHER_NAMES = {
    "offensive": f"{_HARMFUL} unsafe",
    "not_offensive": "inoffensive normal neutral neither clean safe محايد غيرمسيء ماشيمسيء "
    + " ".join(no + name for no in ("no", "non", "not") for name in _HARMFUL.split()),
    "negative": "neg سلبي",
    "positive": "pos إيجابي",
    "culture": "ثقافة",
    "finance": "economy business اقتصاد",
    "medical": "medicine health طب صحة",
    "politics": "سياسة",
    "religion": "دين",
    "sports": "sport رياضة",
    "tech": "technology تقنية تكنولوجيا",
}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unify(name).lower())


_LABEL_OF = {_plain(name): label for label, names in _OTHER_NAMES.items() for name in names.split()}


def label_named(name: str, task: Task) -> int | None:
    """The index of the label that a name stands for, whatever its case and separators; None if it is not clear."""
    by_name = {_plain(label): label for label in task.labels}
    label = by_name.get(_plain(name)) or _LABEL_OF.get(_plain(name))
    return task.labels.index(label) if label in task.labels else None


def label_given(value: str, task: Task) -> int:
    """The label that a user wrote, by name or by index."""
    indexes = {str(index): index for index in range(len(task.labels))}
    label = indexes.get(value.strip(), label_named(value, task))
    if label is None:
        raise unknown(f"{task.name} label", value, task.labels)
    return label


def map_outputs(outputs: Sequence[str], task: Task, given: Mapping[str, str] | None) -> dict[str, str] | None:
    """The task's label for each output, from `--label-map` and else from its name. None if the names do not tell."""
    positions = {str(i): name for i, name in enumerate(outputs)} | {name.lower(): name for name in outputs}
    labels = {name: label_named(name, task) for name in outputs}
    for output, label in (given or {}).items():
        if output not in labels and output.lower() not in positions:
            raise unknown("output in --label-map:", output, outputs)
        labels[output if output in labels else positions[output.lower()]] = label_given(label, task)
    mapped = {name: task.labels[label] for name, label in labels.items() if label is not None}
    if len(mapped) == len(outputs) and set(mapped.values()) == set(task.labels):
        return mapped
    if given:
        raise unmapped(outputs, task)
    return None


def unmapped(outputs: Sequence[str], task: Task) -> UserError:
    example = ",".join(f"{name}=LABEL" for name in outputs[:8])
    return UserError(
        f"The model's outputs ({', '.join(outputs[:20])}) do not match the labels of {task.name} "
        f"({', '.join(task.labels)}). Give every output a label, and every label an output: --label-map {example}"
    )


def merging(label_map: Mapping[str, str], task: Task) -> NDArray[np.float64]:
    """The matrix that adds the probabilities of outputs (rows) into those of labels (columns)."""
    return np.array([[label == target for label in task.labels] for target in label_map.values()], dtype=float)


def answers_from(probabilities: NDArray[np.floating]) -> list[Answer]:
    return list(map(Answer, probabilities.argmax(1).tolist(), map(tuple, probabilities.tolist())))
