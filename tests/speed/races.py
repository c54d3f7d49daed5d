"""darija-bench against its peers, on the first rows of `darija` with all their variants."""

import json
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np

import ours
import peers
from darija_bench.data.selection import select
from darija_bench.models.hf.hardware import has_bf16
from darija_bench.models.loading import open_model
from darija_bench.models.options import ModelOptions
from darija_bench.models.prompting.prompts import load_prompt
from darija_bench.models.scoring import score
from darija_bench.results import statistics
from darija_bench.results.attacked_subset import AttackedSubset
from darija_bench.results.derive import derive
from darija_data.hub.dataset import load_splits
from made_results import made_predictions
from measuring import darija_bench, elsewhere, process, timed

RESAMPLES, LOOPED_RESAMPLES = 10_000, 60
_ENCODER_WORK = 4.25e9  # rows times weights outside the embeddings: BERT-base gets 50 rows


class Races:
    NAMES = ("encoder", "several-tokens", "one-token", "shots", "vllm", "figures", "baseline")

    def __init__(self, given, page, scratch):
        self.given, self.page, self.scratch = given, page, scratch
        (self.darija,) = select("darija")

    def run(self, names):
        self.page.say(f"\n{ours.machine()}")
        self.page.table("Work", "Size", "Ours", "Peer", "Ratio", "Target", "Answers", "Share of matrix rate")
        for name in names:
            for setting in self.settings(name):
                self.page.attempt(name, partial(getattr(self, name.replace("-", "_")), *filter(None, [setting])))

    def settings(self, name):
        """A race runs once with each."""
        each = {"encoder": self.given.encoders, "figures": [None], "baseline": [None], "vllm": ["float32"]}
        return each.get(name, self.given.dtypes)

    def encoder(self, spec):
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(spec)
        rows = min(100, round(_ENCODER_WORK / (12 * config.num_hidden_layers * config.hidden_size**2)))
        mine = ours.encoder(spec, self._rows(rows))
        texts, labels = mine["texts"], np.argmax(mine["scores"], 1)
        plain, expert = elsewhere(
            self.given.peer_python, peers.pipeline, model=spec, texts=texts, max_length=mine["max_length"]
        )
        exact, rounded = (np.array([mine["outputs"][name] for name in run["answers"]]) for run in (plain, expert))
        same = f"{same_labels(labels, exact)} float32's, with {mine['rescored']} scored again"
        self.page.faults += bool((labels != exact).any())
        work = f"Encoder `{Path(spec).name}`"
        self._model_row(work, mine, plain, "`pipeline`", 5 if has_bf16("cpu") else 2, same)
        same = f"The peer's: {same_labels(rounded, exact)} float32's"
        self._model_row(work, mine, expert, "sorted bfloat16 `pipeline`", 1.1, same)

    def several_tokens(self, dtype):
        self._causal("labels of several tokens", 5, 4, dtype, [1, 2, 4, 8])

    def one_token(self, dtype):
        usual = load_prompt(self.darija.index.task, ModelOptions(), list).template
        template = usual.replace('"offensive" or "not offensive"', '"yes" or "no"')
        (prompt := self.scratch / "prompt.toml").write_text(
            f'template = {json.dumps(template)}\nlabels = {{not_offensive = "no", offensive = "yes"}}'
        )
        self._causal("one-token labels", 2.5, 4, dtype, [1, 2, 4, 8], prompt=prompt)

    def shots(self, dtype):
        self._causal("5 shots", 15, 2, dtype, [1, 2], shots=5)

    def _causal(self, work, target, rows, dtype, sizes, **options):
        model = self.given.causal
        mine = ours.causal(model, self._rows(rows), dtype=dtype, device="cpu", **options)
        if ("prompt" in options) != all(len(label) == 1 for label in mine["texts"][0][1]):
            raise ValueError(f"Under this tokenizer, the labels are not what the row needs: {work}.")
        peer = elsewhere(
            self.given.peer_python, peers.lm_eval, model=model, dtype=dtype, texts=mine["texts"], sizes=sizes
        )
        self._model_row(f"Causal LM, {work}, {dtype}", mine, peer, "lm-eval", target, same_scores(mine, peer))

    def vllm(self, dtype):
        python, model = self.given.vllm_python, self.given.causal
        mine = elsewhere(python, ours.causal, spec=model, limit=self._rows(2), dtype=dtype, backend="vllm")
        job = {"model": model, "dtype": dtype, "texts": mine["texts"], "vllm_length": mine["max_length"]}
        peer = elsewhere(python, peers.lm_eval, sizes=["auto"], **job)
        self._model_row(f"vLLM back end, {dtype}", mine, peer, "lm-eval's", 2, same_scores(mine, peer))

    def figures(self):
        index, predictions = self.darija.index, made_predictions("darija", release=None)
        looped, pool = self._rows(LOOPED_RESAMPLES), AttackedSubset(index, predictions)

        def derived(resamples):
            statistics._weights.cache_clear()
            with patch.object(statistics, "RESAMPLES", resamples):
                found = timed(lambda: derive(index, predictions))
            statistics._weights.cache_clear()
            return found

        (_, seconds), ((summary, splits), _) = derived(RESAMPLES), derived(looped)
        columns = [
            [index.splits[name].labels, predicted, predictions["clean"][index.splits[name].rows]]
            for name, predicted in predictions.items()
        ]
        intervals, loop = elsewhere(
            self.given.peer_python,
            peers.figures,
            splits=[np.array(split).tolist() for split in columns],
            gold=pool.gold.tolist(),
            pool=pool.predicted.tolist(),
            families=list(pool.families.values()),
            resamples=looped,
        )
        mine = [summary.clean_macro_f1_interval, summary.robust_f1_interval]
        mine += [split.macro_f1_interval for split in splits.values()]
        mine += [split.asr_interval for split in splits.values() if split.asr_interval]
        same = f"{len(mine)} intervals within {np.abs(np.subtract(mine, intervals)).max():.0e}"
        peer = f"scikit-learn in a loop, scaled from {looped} resamples"
        self._row("All figures", f"{RESAMPLES:,} resamples", seconds, loop * RESAMPLES / looped, peer, 50, same)

    def baseline(self):
        python, task, texts = self.given.peer_python, self.darija.index.task, self.darija.texts()
        files = {name: self.scratch / name for name in ("model", "texts", "output")}
        rows = load_splits("darija", ["train"])["train"]
        examples = {"texts": [row.text for row in rows], "labels": [row.label for row in rows]}
        elsewhere(python, peers.fit_linear, path=files["model"], **examples)
        files["texts"].write_text(json.dumps(texts))
        mine, theirs = [], []
        for attempt in range(3):
            mine.append(darija_bench("evaluate", "-m", "baseline", "--output", self.scratch / f"baseline{attempt}")[0])
            theirs.append(process(python, "-c", peers.PREDICT_LINEAR, *files.values())[0])
        answers = score(open_model("baseline", task, ModelOptions(), list), task, texts)
        same = np.mean(np.equal([answers[text].label for text in texts], json.loads(files["output"].read_text())))
        work, size, peer = "`baseline`, whole process", f"{len(texts):,} texts", "scikit-learn, predictions only"
        self._row(work, size, median(mine), median(theirs), peer, 1, f"Two models; {same:.0%} of labels agree")

    def _rows(self, usual):
        return max(round(usual * self.given.scale), 1)

    def _model_row(self, work, mine, theirs, peer, target, same):
        size, peer = f"{len(mine['texts']):,} texts", f"{peer}, batch size {theirs['batch_size']}"
        self._row(work, size, mine["seconds"], theirs["seconds"], peer, target, same, f"{mine['share']:.0%}")

    def _row(self, work, size, seconds, theirs, peer, target, same, share=""):
        missed = theirs / seconds < target
        self.page.faults += missed
        ratio, verdict = f"{theirs / seconds:,.1f}x", f"{target}x" + ", missed" * missed
        self.page.row(work, size, f"{seconds:.2f} s", f"{theirs:,.1f} s: {peer}", ratio, verdict, same, share)


def equality(given, page):
    """`--dtype auto` against float32, on all of `darija`."""
    page.table("Model", "Answers", "Scored again")
    for spec in given.encoders:
        auto, exact = (ours.encoder(spec, None, dtype) for dtype in ("auto", "float32"))
        labels = [np.argmax(run["scores"], 1) for run in (auto, exact)]
        page.faults += not np.array_equal(*labels)
        page.row(f"`{Path(spec).name}`", f"{same_labels(*labels)} float32's", f"{auto['rescored']:,}")


def same_labels(labels, others):
    return f"{np.equal(labels, others).sum():,} of {len(labels):,} labels are"


def same_scores(mine, peer):
    found, theirs = np.diff(np.log(mine["scores"])), np.diff(np.reshape(peer["answers"], (-1, 2)))
    return f"{same_labels(found > 0, theirs > 0)} the peer's; log-odds within {np.abs(found - theirs).max():.1g}"
