"""What a Space runs. On your own machine, use `darija-bench leaderboard`."""

from darija_bench.submissions.files import released_folder
from darija_board.board import load_board
from darija_board.server import launch
from darija_board.site import Site

if __name__ == "__main__":
    launch(Site(load_board([released_folder()]), live=True), host=None, port=None)
