import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from darija_bench import UserError, evaluate
from darija_data import hub
from darija_data.dataset import load_splits, write
from darija_data.release import load_index
from darija_data.rows import Row
from darija_data.tasks import TASKS
from helpers import cli


@pytest.fixture
def load_dataset(tmp_path):
    import datasets

    return lambda *args, **kwargs: datasets.load_dataset(*args, **kwargs, cache_dir=tmp_path / "hf")


@pytest.mark.parametrize("task", TASKS)
def test_plain_load_dataset_opens_every_exported_split(task, tmp_path, load_dataset, request):
    if task != "probe":
        request.getfixturevalue("sources")
    hub.export(tmp_path / "out", ["probe"])
    hub.export(tmp_path / "out", [task])
    loaded, splits = load_dataset(str(tmp_path / "out"), task), load_splits(task)
    assert list(loaded) == list(splits) and loaded["clean"].features["label"].names == list(TASKS[task].labels)
    for name, rows in splits.items():
        columns = loaded[name].to_dict()
        assert list(zip(columns["id"], columns["text"], columns["label"], strict=True)) == [
            (row.id, row.text, row.label) for row in rows
        ]
    card = (tmp_path / "out/README.md").read_text(encoding="utf-8")
    assert "## probe" in card and f"## {task}" in card and "No native speaker" in card and "CANARY" in card


def test_awkward_texts_survive_the_round_trip(tmp_path, load_dataset):
    index, awkward = load_index("probe"), ["null", "NA", "007", 'a "quoted\nbreak"', "a\u2028b", "=1+1"]
    texts = [awkward[i % len(awkward)] for i in range(index.pool)]
    write(tmp_path, index, {"clean": [Row("", text, 0) for text in texts]})
    loaded = load_dataset("parquet", data_files=str(tmp_path / "probe/clean.parquet"), split="train")
    assert loaded.to_dict()["text"] == texts


def test_evaluate_reads_an_exported_folder_and_checks_its_hashes(tmp_path):
    hub.export(tmp_path, ["probe"])
    assert evaluate("baseline", "probe", dataset=tmp_path).splits == evaluate("baseline", "probe").splits
    path = tmp_path / "probe/bbd3.parquet"
    table = pq.read_table(path)
    pq.write_table(table.set_column(1, "text", pa.array(["x", *table["text"].to_pylist()[1:]])), path)
    with pytest.raises(UserError, match=r"bbd3.*hash differs"):
        evaluate("baseline", "probe", dataset=tmp_path)


def test_export_spares_another_readme(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UserError, match="overwritten"):
        hub.export(tmp_path, ["probe"])
    assert (tmp_path / "README.md").read_text() == "mine"


def test_audit_needs_no_corpus(monkeypatch, tmp_path):
    monkeypatch.setenv("DARIJA_BENCH_SOURCES", str(tmp_path))
    printed = cli("data", "audit").stdout
    assert all(f"## {task}" in printed for task in TASKS) and "(35.4%)" in printed and "No blind check" not in printed
