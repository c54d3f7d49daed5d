"""Causal scoring against lm-eval: the same texts, prompt, label tokens and dtype, in one run.

    python -m venv PEER && PEER/bin/pip install torch==2.13.0 'lm-eval[hf]'
    python tests/speed/causal.py --peer-python PEER/bin/python

Both sides are loaded and warm before the clock starts, and neither uses a cache. lm-eval is handed token ids and its
best batch size counts; our time includes tokenising.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from darija_bench.models.hf.causal import CausalModel
from darija_bench.models.loading import open_model
from darija_bench.models.options import ModelOptions
from darija_bench.selection import select


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", required=True, help="The Python of an environment that has lm-eval.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--task", default="darija")
    parser.add_argument("--limit", type=int, default=4, help="Clean rows, each with all its variants.")
    parser.add_argument("--splits", help="Only these attacks.")
    parser.add_argument("--shots", type=int, default=0)
    parser.add_argument("--prompt", type=Path, help="A prompt file, such as one with one-token labels.")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[1, 8, 32])
    return parser.parse_args()


def ours(model, texts):
    """Seconds, and the log-probabilities behind the answers."""
    list(model.answer(texts[:2]))
    started = time.perf_counter()
    list(model.answer(texts))
    seconds = time.perf_counter() - started
    batches = model.log_probabilities(model.weights(model.dtype), model.encoder.encode(texts))
    return seconds, np.array([row for _, row in sorted(item for batch in batches for item in batch.items())])


def peer(given, model, texts):
    """Seconds and log-probabilities, by batch size."""
    job = {
        "model": given.model,
        "dtype": model.dtype,
        "device": model.checkpoint.device,
        "batch_sizes": given.batch_sizes,
        "texts": [(text.context, text.labels) for text in model.encoder.encode(texts)],
    }
    with tempfile.TemporaryDirectory() as folder:
        asked, told = Path(folder, "job.json"), Path(folder, "result.json")
        asked.write_text(json.dumps(job))
        command = [given.peer_python, Path(__file__).with_name("causal_peer.py"), asked, told]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"lm-eval failed:\n{done.stderr}")
        return json.loads(told.read_text())


def main():
    given = arguments()
    [selection] = select(given.task, given.splits, given.limit)
    texts = selection.texts()
    print(f"{given.model} on {given.task}: {given.limit} rows, {len(texts)} distinct texts, {given.shots} shots")
    for dtype in given.dtypes:
        options = ModelOptions(dtype=dtype, shots=given.shots, prompt=given.prompt)
        model = open_model(given.model, selection.index.task, options, selection.examples)
        if not isinstance(model, CausalModel):
            raise SystemExit(f"{given.model} is not a causal language model.")
        seconds, scores = ours(model, texts)
        runs = peer(given, model, texts)
        best = min(runs.values(), key=lambda run: run["seconds"])
        times = ", ".join(f"{run['seconds']:.1f} s at batch {size}" for size, run in runs.items())
        print(
            f"{dtype}: {best['seconds'] / seconds:.1f}x. Ours {seconds:.1f} s for {model.plan(texts).tokens:,} tokens; "
            f"lm-eval {times}. Largest log-probability difference {np.abs(scores.ravel() - best['scores']).max():.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
