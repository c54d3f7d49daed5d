"""A run whose predictions are all cached imports no torch, and still knows which model it has."""

import json
import subprocess
import sys

import pytest
import torch

import darija_bench
import tiny_encoders as tiny
from darija_bench.models.hf import deferred
from darija_bench.models.options import ModelOptions
from darija_data.errors import UserError
from helpers import hub_model
from tiny_decoders import save_decoder, write_prompt

RUN = """
import json, sys, darija_bench
result = darija_bench.evaluate(sys.argv[1], "probe", limit=4, splits="clean")
print(json.dumps([result.model.model_dump(), result.splits["clean"].predictions, [*sys.modules]]))
"""


def evaluate(model, limit=4, **options):
    return darija_bench.evaluate(str(model), "probe", limit=limit, splits="clean", **options)


def always(label, folder):
    model = tiny.build()
    model.classifier.bias.data = 100.0 * torch.eye(2)[label]
    return tiny.save(model, folder)


@pytest.fixture
def recalled(monkeypatch):
    """As in a process that has not imported torch. It lists the descriptions that were taken."""
    taken, start = [], deferred.DeferredModel.__init__
    monkeypatch.setattr(deferred, "sys", type("sys", (), {"modules": {}}))
    monkeypatch.setattr(deferred.DeferredModel, "__init__", lambda *given: taken.append(given[1]) or start(*given))
    return taken


@pytest.mark.slow
@pytest.mark.parametrize("source", ["folder", "hub"])
def test_a_cached_run_imports_no_torch(source, tmp_path):
    model = always(1, tmp_path) if source == "folder" else hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    first = evaluate(model)
    done = subprocess.run([sys.executable, "-c", RUN, str(model)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    info, predictions, modules = json.loads(done.stdout)
    assert (info, predictions) == (first.model.model_dump(), first.splits["clean"].predictions)
    assert not {"torch", "transformers"} & set(modules)


@pytest.mark.slow
def test_other_weights_or_settings_are_another_model(tmp_path, recalled):
    assert set(evaluate(always(0, tmp_path)).predictions["clean"]) == {0}
    assert set(evaluate(always(1, tmp_path)).predictions["clean"]) == {1}
    assert evaluate(tmp_path, max_length=9).model.max_length == 9
    assert not recalled
    assert set(evaluate(tmp_path, limit=10).predictions["clean"]) == {1}
    assert len(recalled) == 1


@pytest.mark.slow
def test_an_edited_prompt_is_another_model(tmp_path, recalled):
    folder = save_decoder(tmp_path / "model")
    for template in ("A: {text}", "B: {text}", "B: {text}"):
        prompt = write_prompt(tmp_path, f'template = "{template}"\n[labels]\nnot_offensive = "no"\noffensive = "yes"')
        assert evaluate(folder, prompt=prompt).model.prompt.template == template
    assert len(recalled) == 1


def test_a_default_that_is_written_out_is_the_same_model(tmp_path, recalled):
    """The command line writes out every default."""
    evaluate(always(0, tmp_path))
    evaluate(tmp_path, **ModelOptions().model_dump())
    assert len(recalled) == 1


def test_new_predictions_never_go_under_a_wrong_description(tmp_path, home, recalled):
    evaluate(always(0, tmp_path))
    [record] = (home / "descriptions").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"fingerprint": "other hardware"}))
    with pytest.raises(UserError, match="Run the same command again"):
        evaluate(tmp_path)
    assert set(evaluate(tmp_path).predictions["clean"]) == {0}
