"""The lm-eval side of `causal.py`. It runs in lm-eval's own environment: JOB.json in, RESULT.json out."""

import json
import sys
import time
from pathlib import Path

from lm_eval.models.huggingface import HFLM

job = json.loads(Path(sys.argv[1]).read_text())
requests = [(None, context, label) for context, labels in job["texts"] for label in labels]
model = HFLM(job["model"], dtype=job["dtype"], device=job["device"])
model._loglikelihood_tokens(requests[:2], disable_tqdm=True)
runs = {}
for size in job["batch_sizes"]:
    model.batch_size_per_gpu = size
    started = time.perf_counter()
    scores = model._loglikelihood_tokens(requests, disable_tqdm=True)
    runs[size] = {"seconds": time.perf_counter() - started, "scores": [score for score, _ in scores]}
Path(sys.argv[2]).write_text(json.dumps(runs))
