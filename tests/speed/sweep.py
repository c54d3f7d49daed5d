"""Every feature at two sizes, through the Python API and as a whole process, starting from an empty cache."""

import os
from functools import cache, partial
from unittest.mock import patch

import board
import server
from cases import Cases
from chat_server import serving
from darija_bench.lab.corpus.sheets import Sheet
from darija_data.hub.dataset import load_splits
from darija_data.tasks import TASKS
from made_results import made_board, made_result
from measuring import timed
from sheets import answer, on_page

OTHER_TASKS = ("toxicity", "hotels", "sanad")
FUNCTION = "def predict(texts):\n    return [len(text) % 2 for text in texts]\n"


class Sweep(Cases):
    TABLED = (
        *("build", "train", "lora", "grid", "evaluate", "adaptive", "predict", "models", "attack"),
        *("results", "table", "gate", "corpus"),
    )
    NAMES = (*TABLED, "server", "board", "playground")

    def run(self, names):
        with patch.dict(os.environ, DARIJA_BENCH_HOME=str(self.scratch / "home")):
            if tabled := set(names) & set(self.TABLED):
                self.page.table("Work", "Size", "Python", "Process", "Peak memory")
            if "build" not in names:
                for task in TASKS if tabled else []:
                    load_splits(task, ["clean"])
            for name in names:
                self.page.attempt(name, getattr(self, name))

    def build(self):
        for task in TASKS:
            self.once(f"First build of `{task}`", "all", "data", "fetch", "--tasks", task)

    def train(self):
        for task in ("darija", "sanad"):
            self.case(f"Train `nb-linear` on `{task}`", 200, "train", model="nb-linear", task=task)
        self.case("Train it hardened on `darija`", 100, "train", model="nb-linear", adversarial=True)
        self.case("Train `fasttext`", 100, "train", model="fasttext")
        self.case("Train `cnn`, one epoch", 50, "train", heavy=True, model="cnn", epochs=1)
        self.case("Train the encoder, one epoch", 20, "train", heavy=True, model=self.given.encoders[0], epochs=1)

    def lora(self):
        self.case("Train a LoRA adapter, one epoch", 6, "train", heavy=True, model=self.given.causal, epochs=1)

    def grid(self):
        def grid(size, *flags):
            return ["grid", "--data", self.spliced(size), "--output", self.new(), *flags]

        self.command("The default `grid`, with 2 folds", 50, lambda size: grid(size, "--folds", 2))
        quick = "--models", "bernoulli-nb,logistic-regression,linear-svc"
        self.command("A `grid` of three linear models", 500, lambda size: grid(size, *quick))

    def evaluate(self):
        self.case("Evaluate `baseline` on `darija`", 170, model="baseline")
        self.case("The same with `--report`", 170, model="baseline", report=partial(self.new, ".html"))
        self.case("Evaluate `baseline` on `probe`", 60, model="baseline", tasks="probe")
        for task in OTHER_TASKS:
            self.case(f"Evaluate `nb-linear` on `{task}`", 90, model=self.linear(task), tasks=task)
        self.case("Evaluate `baseline` with `--data`, comments", 50, model="baseline", data=self.own("darija"))
        self.case("The same, articles", 3, model="baseline", data=self.own("sanad"))
        (function := self.scratch / "mine.py").write_text(FUNCTION)
        self.case("Evaluate a function", 170, model=f"py:{function}:predict", cache=False)
        with serving(lambda request: "offensive" if len(request.text) % 2 else "not offensive") as served:
            self.case("Evaluate a server that answers at once", 10, model="any", api_base=served.url, cache=False)

    def adaptive(self):
        for task, model in (("darija", "baseline"), ("hotels", self.linear("hotels"))):
            flags = ["--model", model, "--tasks", task, "--adaptive", "--no-cache", "--output", self.new()]
            self.once(f"Evaluate on `{task}` with `--adaptive`", "all", "evaluate", *flags)

    def predict(self):
        def predict(size, task="toxicity", model="baseline", suffix=".csv"):
            return ["predict", self.spliced(size, task), "--model", model, "--output", self.new(suffix)]

        self.command("Predict with `baseline`", 5000, predict)
        self.command("The same, articles", 200, partial(predict, task="sanad"))
        self.command("Predict with `nb-linear`", 5000, partial(predict, model=self.linear("toxicity")))
        self.command("The same, into a workbook", 2000, partial(predict, model=self.linear("toxicity"), suffix=".xlsx"))

    def models(self):
        case, given = partial(self.case, heavy=True, cache=False), self.given
        encoder, articles = given.encoders[0], {"data": self.own("sanad"), "splits": "clean"}
        case("Evaluate the encoder on `toxicity`", 5, model=encoder, tasks="toxicity")
        case("The same on articles, clean", 4, model=encoder, **articles)
        case("The same on `darija` with 2 workers", 3, model=encoder, workers=2, python=False)
        case("Evaluate the causal LM on `darija`", 2, model=given.causal, splits="bbd1,wbd2")
        case("The same on `sanad`, one shot", 1, model=given.causal, tasks="sanad", splits="clean", shots=1)
        case("The same with `--generate`", 1, model=given.causal, splits="clean", generate=True, max_new_tokens=8)
        case("Evaluate the sequence-to-sequence model", 2, model=given.seq2seq, splits="bbd1")
        case("Evaluate the NLI model", 1, model=given.nli, tasks="probe", splits="clean")
        self.case("Resume the encoder from a full cache", 3, heavy=True, filled=True, model=encoder)
        flags = ["--model", given.causal, "--backend", "vllm", "--splits", "clean", "--limit", 10]
        self.once("Evaluate through vLLM", 10, "evaluate", *flags, "--output", self.new(), python=given.vllm_python)

    def attack(self):
        case = partial(self.case, command="attack", attacks="greedy,bbd2", similarity=False, cache=False)
        case("Attack `baseline` on `darija`", 30, model="baseline")
        case("The same with `--data`", 30, model="baseline", data=self.own("darija"))
        case("Attack `nb-linear` on `sanad`", 2, model=self.linear("sanad"), tasks="sanad", attacks="greedy")
        case("Attack the encoder, with similarity", 1, heavy=True, model=self.given.encoders[0], similarity=True)

    def results(self):
        self.command("Validate entries", 5, lambda size: ["validate", at := self._entries(size), "--submissions", at])
        self.command("Compare results", 2, lambda size: ["compare", *self._files(size)])

    def table(self):
        self.command("A `table` of results", 4, lambda size: ["table", *self._files(size)])
        self.command(
            "The same with a chart", 2, lambda size: ["table", *self._files(size), "--chart", self.new(".svg")]
        )

    def gate(self):
        def recipe(name, seeds):
            folder = self.new()
            for seed in range(seeds):
                result = made_result(name, "darija", seed, release="v2", training_recipe=name, training_seed=seed)
                result.save(folder / f"{seed}.json")
            return folder

        self.command(
            "`compare --fail-on-regression`, seeds",
            1,
            lambda size: ["compare", recipe("old", size), recipe("new", size), "--fail-on-regression"],
        )

    def corpus(self):
        def merge(size, *flags):
            return ["corpus", "merge", self.spliced(size // 2), self.spliced(size // 2), "-o", self.new(".csv"), *flags]

        def split(size):
            return ["corpus", "split", "--data", data(size), "--train", self.new(".csv"), "--test", self.new(".csv")]

        def relabel(size):
            sheets[size] = self.new(".xlsx")
            return ["corpus", "relabel", "--data", data(size), "--model", "baseline", "--no-cache", "-o", sheets[size]]

        def settle(size):
            return ["corpus", "settle", sheets[size], "--data", data(size), "--output", self.new(".csv")]

        def rating_sheets(size):
            folders[size] = self.new()
            return ["corpus", "rating-sheets", "--rows", size, "--output", folders[size]]

        def nass(size):
            return ["corpus", "nass", *folders[size].glob("*.xlsx"), "--key", f"{folders[size]}.key.csv"]

        data, sheets, folders = cache(self.spliced), {}, {}
        self.command("`corpus merge`", 2000, merge)
        self.command("The same with `--near`", 2000, lambda size: merge(size, "--near"))
        self.command("`corpus split`", 2000, split)
        self.command("`corpus stats`", 2000, lambda size: ["corpus", "stats", "--data", data(size)])
        self.command("`corpus relabel`", 2000, relabel)
        self.command("`corpus rating-sheets`, rows of each attack", 5, rating_sheets)
        answers = [_answer_on_page(sheet) for sheet in sheets.values()]
        self.page.row("Save an answer of `corpus annotate`", "`relabel`'s sheets", " / ".join(answers), "", "")
        for sheet in (*sheets.values(), *(sheet for folder in folders.values() for sheet in folder.glob("*.xlsx"))):
            answer(sheet, lambda line: line.choices[-1])
        self.command("`corpus settle`", 2000, settle)
        self.command("`corpus nass`", 5, nass)

    def _entries(self, size):
        if not (folder := self.scratch / f"entries-{size}").exists():
            made_board(folder, max(size, 2), "darija", release=None)
        return folder

    def _files(self, size):
        return sorted(self._entries(size).glob("v*/darija/*.json"))

    def server(self):
        server.report(self.page)

    def board(self):
        board.report(self.page, self.sizes(10), self.given.screenshots)

    def playground(self):
        board.report_playground(self.page, self.sizes(50))


def _answer_on_page(path):
    """For the last row, which is the farthest into the file."""
    sheet = Sheet(path)
    *_, line = sheet.lines.values()
    return f"{timed(lambda: on_page(sheet, line.item, line.choices[-1]))[1]:.2f} s"
