"""Classifier scoring against `transformers.pipeline`, on the same texts in one run.

python tests/speed/encoder.py --model FOLDER            the ratio, against the pipeline's best batch size
python tests/speed/encoder.py --model FOLDER --check    --dtype auto against float32 on a whole task
"""

import argparse
import sys
import time

import torch
import transformers

from darija_bench.models.loading import open_model
from darija_bench.models.options import ModelOptions
from darija_bench.scoring import score
from darija_bench.selection import select


def timed(run):
    started = time.perf_counter()
    return run(), time.perf_counter() - started


def ours(spec, selection, texts, dtype):
    """Loading is not timed, on either side. Measuring bfloat16's error and scoring close calls again are."""
    task = selection.index.task
    model = open_model(spec, task, ModelOptions(dtype=dtype), selection.examples)
    info, screen = model.info, model.scorer.screen
    for needed in [model.scorer.dtype, *(["bfloat16"] if screen else [])]:
        model.scorer.encoder(needed)
    answers, seconds = timed(lambda: score(model, task, texts, cache=False))
    rescored = f", {screen.rescored:,} scored again (largest error {screen.error:.3f})" if screen else ""
    tokens = sum(answer.tokens for answer in answers.values())
    print(f"darija-bench, --dtype {dtype}: {seconds:.1f} s for {len(answers):,} texts of {tokens:,} tokens{rescored}")
    return [task.labels[answers[text].label] for text in texts], seconds, info


def differing(labels, others):
    return sum(label != other for label, other in zip(labels, others, strict=True))


def race(spec, selection, texts, batch_sizes):
    labels, seconds, info = ours(spec, selection, texts, "auto")
    pipeline = transformers.pipeline("text-classification", spec)
    cut = {"truncation": True, "max_length": info.max_length}
    pipeline(texts[0], **cut)
    times, wrong = [], 0
    for size in batch_sizes:
        outputs, taken = timed(lambda size=size: pipeline(texts, batch_size=size, **cut))
        differ = differing(labels, [info.label_map[output["label"]] for output in outputs])
        print(f"pipeline, {pipeline.model.dtype}, batch size {size}: {taken:.1f} s, {differ} labels differ")
        times.append(taken)
        wrong += differ
    print(f"{min(times) / seconds:.1f}x the pipeline at its best batch size")
    return wrong


def check(spec, selection, texts):
    (fast, *_), (exact, *_) = (ours(spec, selection, texts, dtype) for dtype in ("auto", "float32"))
    wrong = differing(fast, exact)
    print(f"{wrong} of {len(texts):,} labels differ")
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True, help="a sequence classifier: a Hub id or a folder")
    parser.add_argument("--task", default="darija")
    parser.add_argument("--limit", type=int, help="the first N rows with all their variants (100; with --check, all)")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 8, 16])
    parser.add_argument("--check", action="store_true")
    asked = parser.parse_args()
    (selection,) = select(asked.task, limit=asked.limit or (None if asked.check else 100))
    texts = selection.texts()
    transformers.logging.disable_progress_bar()
    print(f"{len(texts):,} distinct texts of {asked.task}, {torch.get_num_threads()} threads")
    wrong = (
        check(asked.model, selection, texts) if asked.check else race(asked.model, selection, texts, asked.batch_sizes)
    )
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
