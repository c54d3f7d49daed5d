"""A real vLLM against transformers. Run these through tests/vllm_cpu/run."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import numpy as np
import psutil
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from darija_bench import Result
from darija_bench.data.selection import select
from helpers import cli, hub_model
from tiny_decoders import TEXTS, answered, opened, save_decoder

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_decoder(tmp_path_factory.mktemp("llama"), hidden_size=128, head_dim=32, intermediate_size=128)


def margins(answers):
    logs = np.log([answer.scores for answer in answers])
    return logs[:, 1] - logs[:, 0]


def test_smollm2_gives_the_labels_that_transformers_gives():
    texts = select("probe", "bbd1,homoglyph", 50)[0].texts()
    served, plain = (answered(opened(hub_model(SMOL), backend=name), texts) for name in ("vllm", "transformers"))
    error = np.abs(margins(served) - margins(plain)).max()
    same = [one.label == other.label for one, other in zip(served, plain, strict=True)]
    print(f"{sum(same)} of {len(texts)} labels agree, {sum(one.label for one in plain)} offensive; error {error:.1e}")
    assert error < 1e-2
    assert all(same | (np.abs(margins(plain)) < 1e-2))


def test_labels_of_several_tokens_on_two_ranks_with_the_prefix_cache_on(llama, tmp_path):
    (prompt := tmp_path / "prompt.toml").write_text(
        f'template = "{"واش هاد التعليق مسيء؟ " * 5}{{text}}"\n[labels]\noffensive = "مسيء"\nnot_offensive = "محايد"',
        encoding="utf-8",
    )
    model = opened(llama, backend="vllm", prompt=prompt, tensor_parallel_size=2)
    assert margins(answered(model)) == pytest.approx(margins(answered(opened(llama, prompt=prompt))), abs=1e-2)
    outputs, generate = [], model.engine.generate
    model.engine.generate = lambda *args, **kwargs: outputs.extend(found := generate(*args, **kwargs)) or found
    answered(model, ["a new text"])
    assert len(outputs) > 2
    assert all(output.num_cached_tokens for output in outputs)


def test_a_lora_adapter_is_applied(llama, tmp_path):
    torch.manual_seed(0)
    config = LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear", init_lora_weights=False)
    get_peft_model(AutoModelForCausalLM.from_pretrained(llama), config).save_pretrained(tmp_path)
    adapted, base = (margins(answered(opened(folder))) for folder in (tmp_path, llama))
    assert np.abs(adapted - base).max() > 1
    assert margins(answered(opened(tmp_path, backend="vllm"))) == pytest.approx(adapted, abs=1e-2)


def test_an_engine_ends_the_one_before(llama):
    first, second = opened(llama, backend="vllm"), opened(llama, backend="vllm")
    assert margins(answered(first)) == pytest.approx(margins(answered(second)), abs=1e-3)
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    assert sum("EngineCor" in child.name() for child in children) == 1


IN_A_CHAT = """template = "Answer yes or no. Is this about a good experience? {text}"
labels = {offensive = "no", not_offensive = "yes"}"""
AFTER_EXAMPLES = r"""chat = false
template = "Review: Great!\nSentiment: positive\n\nReview: Very bad.\nSentiment: negative\n\nReview: {text}\nSentiment:"
labels = {offensive = "negative", not_offensive = "positive"}"""


@pytest.mark.parametrize(
    ("file", "labels"), [(IN_A_CHAT, [0, 0, 0, 0]), (AFTER_EXAMPLES, [0, 1, 0, 1])], ids=["chat", "examples"]
)
def test_generated_answers_are_those_of_transformers(file, labels, tmp_path):
    """In a chat, a model this small gives one label to every text. After two examples, it gives both."""
    (prompt := tmp_path / "prompt.toml").write_text(file)
    texts = ["I loved it, wonderful!", "Terrible. I hated it.", "The best day of my life", "Awful and dirty", TEXTS[4]]
    served, plain = (
        answered(opened(hub_model(SMOL), backend=name, generate=True, max_new_tokens=12, prompt=prompt), texts)
        for name in ("vllm", "transformers")
    )
    assert served == plain
    assert [answer.label for answer in served[:4]] == labels


def test_smollm2_through_vllms_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry", "--model", hub_model(SMOL)]
    command += ["--host", "127.0.0.1", "--port", port]
    command += ["--enforce-eager", "--max-model-len", 2048, "--api-key", "local-key"]
    server = subprocess.Popen(list(map(str, command)), start_new_session=True)
    try:
        deadline = time.monotonic() + 600
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/health")
                break
            time.sleep(1)
        arguments = ["evaluate", "-m", SMOL, "--api-base", f"http://127.0.0.1:{port}/v1", "-t", "probe", "-L", 20]
        arguments += ["--splits", "bbd1", "--max-new-tokens", 32, "--shots", 2, "-o", tmp_path]
        assert "HTTP 401" in cli(*arguments, check=False).stderr
        print(cli(*arguments, env=os.environ | {"DARIJA_BENCH_API_KEY": "local-key"}).stdout)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    [path] = tmp_path.glob("probe/*.json")
    clean = Result.load(path).splits["clean"].metrics
    assert clean.n == 20
    assert clean.invalid_rate < 1
