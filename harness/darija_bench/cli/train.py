"""`darija-bench train`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from darija_bench.cli import flags
from darija_data.errors import UserError

_FOR_ENCODERS = ("epochs", "learning_rate", "batch_size", "max_length", "embedding_learning_rate", "seed", "device")


def train(
    context: Context,
    model: Annotated[str, Option("--model", "-m", help="A Hub encoder or a folder to fine-tune, or `linear`.")],
    task: Annotated[str, Option("--task", "-t", help="The task whose train split to learn from.")] = "darija",
    output: Annotated[Path | None, Option("--output", "-o", help="By default models/TASK-MODEL.")] = None,
    epochs: Annotated[int, Option(min=1)] = 3,
    learning_rate: Annotated[float, Option("--learning-rate", "--lr", min=0)] = 4e-5,
    batch_size: Annotated[int, Option(min=1)] = 32,
    max_length: Annotated[int, Option(min=8, help="Tokens kept of each text.")] = 128,
    embedding_learning_rate: Annotated[float, Option(min=0, help="For the word vectors.")] = 5e-4,
    seed: int = 0,
    limit: Annotated[int | None, Option(min=20, help="Use only the first N train and validation rows.")] = None,
    device: flags.Device = None,
    allow_pickle: flags.AllowPickle = False,
    dataset: flags.Dataset = None,
) -> None:
    """Train a classifier on a task's train split. After a kill, the same command goes on."""
    from darija_bench.recording import check_writable
    from darija_data.dataset import load_splits
    from darija_data.release import load_index
    from darija_data.tasks import TRAIN, VALIDATION

    settings_given = (p for p in context.command.params if p.name in _FOR_ENCODERS)
    given = [p.opts[0] for p in settings_given if context.params[str(p.name)] != p.default]
    if model == "linear" and given:
        raise UserError(f"The linear model cannot use {' or '.join(given)}. Leave that out.")
    index = load_index(task)
    if TRAIN not in index.splits:
        raise UserError(f"{task} has no train split. Train on darija, and evaluate on {task}.")
    output = output or Path("models") / f"{index.task.name}-{Path(model).name}"
    check_writable(output)
    if any(output.glob("*.safetensors")) and not any(output.glob("*.checkpoint")):
        raise UserError(f"{output} holds a model already. Delete it, or choose another --output.")
    rows, held_out = (split[:limit] for split in load_splits(task, [TRAIN, VALIDATION], dataset).values())
    if model == "linear":
        from darija_bench.training.linear import fit

        score = fit(index.task, rows, held_out, output)
    else:
        from darija_bench.training.encoder import Settings, fine_tune

        settings = Settings(epochs, learning_rate, batch_size, max_length, embedding_learning_rate, seed)
        score = fine_tune(model, index.task, rows, held_out, output, settings, device, allow_pickle)
    print(f"Saved {output}, with validation macro-F1 {100 * score:.1f}.")
    print(f"Next: darija-bench evaluate --model {output} --tasks {index.task.name}")
