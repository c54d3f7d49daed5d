"""Training the linear classifier that `baseline` is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from darija_bench.models.linear import FILE
from darija_bench.models.ngrams import BITS, NgramClassifier, ngram_counts, tf_idf
from darija_bench.terminal import say
from darija_data.rows import Row
from darija_data.tasks import Task

_STRENGTHS = (2, 8, 32)


def fit(task: Task, train: Sequence[Row], validation: Sequence[Row], output: Path) -> float:
    """Save the logistic regression with the best validation macro-F1, and return that score."""
    counts = ngram_counts([row.text for row in train])
    documents = np.bincount(counts.indices, minlength=1 << BITS)
    idf = (1 + np.log((1 + len(train)) / (1 + documents))).astype(np.float16).astype(np.float32)
    seen = np.flatnonzero(documents)
    features = tf_idf(counts, idf)[:, seen]
    held_out = tf_idf(ngram_counts([row.text for row in validation]), idf)[:, seen]

    def trial(strength: int) -> tuple[float, LogisticRegression]:
        regression = LogisticRegression(C=strength, class_weight="balanced", max_iter=500)
        regression.fit(features, [row.label for row in train])
        score = float(f1_score([row.label for row in validation], regression.predict(held_out), average="macro"))
        say(f"C = {strength}: validation macro-F1 {score:.4f}")
        return score, regression

    score, best = max(map(trial, _STRENGTHS), key=lambda scored: scored[0])
    # With two labels the regression has one column, that of label 1; label 0 keeps a logit of zero.
    weights, bias = np.zeros((1 << BITS, len(task.labels))), np.zeros(len(task.labels))
    weights[seen, -len(best.coef_) :], bias[-len(best.coef_) :] = best.coef_.T, best.intercept_
    about = {"labels": task.labels, "trained_on": task.name, "validation_macro_f1": score}
    NgramClassifier(idf, weights, bias, about).save(output / FILE)
    return score
