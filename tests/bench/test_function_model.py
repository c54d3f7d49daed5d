import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import save_file

from darija_bench import UserError, evaluate


def predictions(value, **options):
    result = evaluate(lambda texts: [value] * len(texts), "probe", splits="clean", limit=2, **options)
    return result.splits["clean"].predictions


@pytest.mark.parametrize(
    "value",
    [
        1,
        True,
        np.int64(1),
        "1",
        "Offensive",
        0.9,
        np.float32(0.9),
        [0.2, 0.8],
        np.array([0.2, 0.8]),
        {"offensive": 0.8, "not_offensive": 0.2},
        {"label": "toxic", "score": 0.8},
        [{"label": "toxic", "score": 0.8}],
        [0.9],
        {"sequence": "text", "labels": ["offensive", "neutral"], "scores": [0.8, 0.2]},
        [{"label": "offensive", "score": 0.8}, {"label": "NOT-OFFENSIVE", "score": 0.2}],
    ],
)
def test_every_usual_way_to_say_offensive(value):
    assert predictions(value) == "11"


def test_negated_names_and_no_answer():
    assert [predictions(value) for value in ("Non-offensive", "غير مسيء", 0.1, None)] == ["00", "00", "00", "ii"]


def test_outputs_that_map_to_one_label_add_up():
    label_map = {"0": "offensive", "1": "offensive", "2": "not_offensive"}
    assert predictions([0.3, 0.3, 0.4], label_map=label_map) == "11"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (float("nan"), "between 0 and 1"),
        ([2.5, -1.0], "softmax"),
        ([0.2, 0.3, 0.5], "2 probabilities"),
        ("LABEL_1", "--label-map"),
        (-1, "--label-map"),
        (2, "--label-map"),
        ({"offensive": 0.2}, "every label"),
    ],
)
def test_an_unclear_answer_is_refused(value, message):
    with pytest.raises(UserError, match=message):
        predictions(value)


def test_too_few_answers_are_refused():
    with pytest.raises(UserError, match="one answer a text"):
        evaluate(lambda texts: [0], "probe", limit=2)


@pytest.mark.parametrize("read", ["ANSWER = open(WEIGHTS).read()", "ANSWER = None"], ids=["on import", "when called"])
def test_new_weights_behind_the_same_script_are_not_answered_from_the_cache(tmp_path, read):
    weights, calls = tmp_path / "weights.txt", tmp_path / "calls.txt"
    (tmp_path / "model.py").write_text(
        f"WEIGHTS = {str(weights)!r}\n{read}\n"
        "def predict(texts):\n"
        f"    print(file=open({str(calls)!r}, 'a'), flush=True)\n"
        "    return [ANSWER or open(WEIGHTS).read()] * len(texts)\n"
    )

    def run():
        return evaluate(f"py:{tmp_path}/model.py:predict", "probe", splits="clean", limit=2)

    weights.write_text("offensive")
    assert [run().splits["clean"].predictions for _ in range(2)] == ["11", "11"] and calls.read_text() == "\n"
    weights.write_text("not_offensive")
    assert run().splits["clean"].predictions == "00"
    assert run().model.id == "py:model.py:predict"


def write_weights(folder, label):
    (folder / "weights").mkdir(exist_ok=True)
    save_file({"label": np.array([label])}, folder / "weights/w.safetensors")


def write_database(folder, label):
    with closing(sqlite3.connect(folder / "w.db")) as database:
        database.execute(f"PRAGMA user_version = {label}")


def write_another_file(folder, label):
    (folder / "words").mkdir(exist_ok=True)
    (folder / f"words/{label}.txt").touch()


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (write_weights, "safetensors.numpy.load_file(HERE / 'weights' / ('w.' + 'safetensors'))['label'][0]"),
        (write_database, "sqlite3.connect(HERE / 'w.db').execute('PRAGMA user_version').fetchone()[0]"),
        (write_another_file, "len(list(HERE.glob('words/*.txt'))) - 1"),
    ],
)
def test_what_a_script_reads_without_open_is_noticed_too(tmp_path, write, read):
    (tmp_path / "model.py").write_text(
        "import pathlib, sqlite3, safetensors.numpy\nHERE = pathlib.Path(__file__).parent\n"
        f"def predict(texts):\n    return [{read}] * len(texts)\n"
    )
    for label in (0, 1):
        write(tmp_path, label)
        result = evaluate(f"py:{tmp_path}/model.py:predict", "probe", splits="clean", limit=2)
        assert result.splits["clean"].predictions == str(label) * 2


def test_an_exit_in_the_users_code_is_an_error():
    with pytest.raises(UserError, match="exited"):
        evaluate(lambda texts: sys.exit(0), "probe", limit=2)
