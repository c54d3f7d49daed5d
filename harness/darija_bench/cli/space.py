"""`darija-bench space`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from darija_data.errors import UserError


def space(
    folder: Annotated[Path | None, Argument(help="Where to write the Space's files.")] = None,
    push: Annotated[str | None, Option(metavar="SPACE", help="Push them to this Space, such as my-org/board.")] = None,
    public: Annotated[bool, Option("--public", help="A new Space is private otherwise.")] = False,
) -> None:
    """Assemble the leaderboard, with the released results, as a Gradio Space for the Hugging Face Hub."""
    from darija_bench.submissions.files import released_folder
    from darija_board import space

    if folder is None and push is None:
        raise UserError("Name a folder to write (darija-bench space DIR) or a Space to push to (--push OWNER/NAME).")
    if folder is not None:
        space.assemble(folder, released_folder())
        print(f"Wrote {folder}. Try it there: pip install -r requirements.txt && python app.py")
    if push is not None:
        print(f"Pushed {space.push(push, released_folder(), public)}")
