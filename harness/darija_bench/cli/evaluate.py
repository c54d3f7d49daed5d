"""`darija-bench evaluate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Option

from darija_bench.cli import flags
from darija_data.errors import UserError


def _model(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Model")


def _prompted(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Language models")


def _scale(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Servers, GPUs and machines")


def evaluate(
    context: Context,
    model: Annotated[
        str, Option("--model", "-m", help="A Hub id, a folder, `baseline`, py:FILE:FUNCTION or a served model.")
    ],
    tasks: flags.Tasks = "darija",
    splits: flags.Splits = None,
    limit: flags.Limit = None,
    output: flags.Output = Path("results"),
    name: Annotated[str | None, Option(help="What to call the entry and its file. By default the model's id.")] = None,
    dataset: flags.Dataset = None,
    cache: Annotated[bool, Option(help="Keep answers as they come, and reuse them.")] = True,
    predictions: Annotated[
        Path | None, Option(help="Score this file (split, id, prediction). --model is then only a name.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the back end, prompt and size of the run, then stop.")
    ] = False,
    revision: Annotated[str | None, _model(help="A branch, tag or commit on the Hub.")] = None,
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        _model(help="`auto` is as fast as the hardware allows and gives float32's labels."),
    ] = "auto",
    device: flags.Device = None,
    batch_tokens: Annotated[int | None, _model(help="Tokens in a batch. By default it suits the device.")] = None,
    max_length: Annotated[int | None, _model(help="Cut texts to fit this many tokens.")] = None,
    label_map: Annotated[str | None, _model(help="Such as LABEL_0=not_offensive,LABEL_1=offensive.")] = None,
    preprocess: Annotated[str | None, _model(help="A declared cleaner: unify, darija or py:FILE:FUNCTION.")] = None,
    trust_remote_code: Annotated[bool, _model("--trust-remote-code", help="Run code that the model ships.")] = False,
    allow_pickle: flags.AllowPickle = False,
    prompt: Annotated[Path | None, _prompted(help="A file with your own prompt and label words.")] = None,
    shots: Annotated[int, _prompted("--shots", "--num-fewshot", help="Worked examples in the prompt.")] = 0,
    generate: Annotated[bool, _prompted("--generate", help="Generate an answer and parse it.")] = False,
    max_new_tokens: Annotated[int | None, _prompted(help="The longest generated answer, reasoning included.")] = None,
    backend: Annotated[Literal["auto", "transformers", "vllm"], _scale(help="What runs the weights.")] = "auto",
    api_base: Annotated[str | None, _scale("--api-base", "--base-url", help="An OpenAI-compatible server.")] = None,
    concurrency: Annotated[int, _scale(help="The most requests in flight.")] = 32,
    tensor_parallel_size: Annotated[int, _scale(help="GPUs that vLLM splits the model over.")] = 1,
    workers: Annotated[int, _scale(help="Copies of the model, run by Ray.")] = 1,
    ray_address: Annotated[str | None, _scale(help="The Ray cluster to run them on.")] = None,
) -> None:
    """Score a model on clean and attacked text, print its figures and write a result file."""
    from darija_bench import runner
    from darija_bench.cli.tables import show_result
    from darija_bench.dry_run import describe
    from darija_bench.models.options import ModelOptions
    from darija_bench.selection import select

    given = {field: context.params[field] for field in ModelOptions.model_fields}
    options = runner.model_options(**given | {"label_map": _pairs(label_map)})
    selections = select(tasks, splits, limit, dataset)
    if dry_run:
        if predictions:
            raise UserError("--dry-run describes a model's run, and --predictions runs none. Leave one of them out.")
        for description in describe(model, selections, options):
            print(description)
        return
    for result, path in runner.run(model, selections, options, output, name, cache, predictions):
        show_result(result, path)


def _pairs(label_map: str | None) -> dict[str, str] | None:
    if label_map is None:
        return None
    pairs = [[part.strip() for part in pair.split("=")] for pair in label_map.split(",") if pair.strip()]
    if not pairs or any(len(pair) != 2 for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
        raise UserError("Write --label-map as OUTPUT=LABEL pairs, each output once: 0=not_offensive,1=offensive.")
    return {pair[0]: pair[1] for pair in pairs}
