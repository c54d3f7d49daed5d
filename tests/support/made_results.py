"""Made-up results for tests and speed benchmarks: complete, valid and seeded. They never go in `submissions/`."""

import hashlib
from datetime import UTC, datetime

import numpy as np

from darija_bench.models.protocol import Answer, ModelInfo
from darija_bench.results.recording import record
from darija_bench.results.schema import Submission
from darija_bench.submissions.files import place, read_result
from darija_bench.submissions.verification_record import VerificationRecord, write_record
from darija_data.releases import load_index
from darija_data.releases.disputed import consensus
from darija_data.tasks import CLEAN

DECLARED = Submission(
    training_data="None: its answers are made up",
    trained_on_our_data=False,
    trained_on_our_attacks=False,
    licence="apache-2.0",
    link="https://example.org/model",
)


def made_predictions(task="probe", seed=0, accuracy=0.8, fragility=0.2, release="v1"):
    """Labels by split. `accuracy` is the clean one, and each attack spoils about `fragility` of the rows."""
    index, random = load_index(task, release), np.random.default_rng(seed)
    labels = len(index.task.labels)

    def spoiled(kept, gold, share):
        wrong = (gold + random.integers(1, labels, len(gold))) % labels
        return np.where(random.random(len(gold)) < share, wrong, kept)

    predictions = {CLEAN: spoiled(index.clean.labels, index.clean.labels, 1 - accuracy)}
    if accuracy < 1 and (agreed := consensus(index)):  # as a fair model does
        predictions[CLEAN][agreed.disputed] = 1 - index.clean.labels[agreed.disputed]
    for name in index.task.attacks:
        split = index.splits[name]
        predictions[name] = spoiled(predictions[CLEAN][split.rows], split.labels, fragility * random.uniform(0.5, 1.5))
    return predictions


def made_result(
    name="made/model",
    task="probe",
    seed=0,
    accuracy=0.8,
    fragility=0.2,
    predictions=None,
    submission=DECLARED,
    release="v1",
    **model,
):
    """Other keywords are fields of `ModelInfo`. With `submission=None`, it is as `evaluate` writes it."""
    predictions = predictions or made_predictions(task, seed, accuracy, fragility, release)
    defaults = {
        "id": name,
        "kind": "classifier",
        "backend": "transformers",
        "revision": hashlib.sha1(name.encode()).hexdigest(),
        "parameters": int(10 ** np.random.default_rng(seed).uniform(7, 10)),
        "dtype": "float32",
    }
    answers = {split: list(map(Answer, labels.tolist())) for split, labels in predictions.items()}
    result = record(load_index(task, release), ModelInfo(**defaults | model), answers, name=name)
    return result.model_copy(update={"submission": submission})


def put(folder, result, rerun=False):
    """Save a result where `submit` would, and mark it as `verify` would."""
    path = folder / place(result)
    result.save(path)
    if rerun:
        sha256 = read_result(path)[1]
        write_record(
            path,
            VerificationRecord(sha256=sha256, verified=datetime.now(UTC), compared=1, differing=0, every_row=False),
        )
    return path


def made_board(folder, count, task="probe", release="v1"):
    """Fill a folder with entries of varied strength, two in three of them re-run, and return their paths."""
    strengths = np.random.default_rng(0).uniform((0.6, 0.02), (0.95, 0.4), (count, 2))
    return [
        put(folder, made_result(f"made/model-{seed:03}", task, seed, *strength, release=release), rerun=seed % 3 != 2)
        for seed, strength in enumerate(strengths)
    ]
