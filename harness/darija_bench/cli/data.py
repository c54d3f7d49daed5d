"""`darija-bench data`."""

from typer import Typer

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
