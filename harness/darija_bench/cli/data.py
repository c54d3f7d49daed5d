"""`darija-bench data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from darija_bench.cli import flags

app = Typer(help="Fetch, export, audit, publish or freeze the dataset.", no_args_is_help=True)


@app.command()
def fetch(tasks: flags.Tasks = flags.ALL_TASKS) -> None:
    """Download the sources, check them and build the splits. `evaluate` does this by itself on first use."""
    from darija_bench.selection import names
    from darija_data.dataset import cache_folder, load_splits

    for task in names(tasks):
        splits = load_splits(task)
        print(f"{task}: {len(splits)} splits, {sum(map(len, splits.values())):,} rows, hashes checked")
    print(f"They are in {cache_folder()}")


@app.command()
def inputs(
    file: Annotated[Path, Argument(help="Ends in .csv, .jsonl or .parquet.")],
    tasks: flags.Tasks = "darija",
    splits: flags.Splits = None,
    limit: flags.Limit = None,
    dataset: flags.Dataset = None,
) -> None:
    """Write the texts without labels, to score them anywhere and come back with `evaluate --predictions`."""
    from darija_bench.predictions import write_inputs
    from darija_bench.selection import select

    print(f"Wrote {write_inputs(file, select(tasks, splits, limit, dataset)):,} rows (split, id, text) to {file}")
