"""How validation and the board's loading grow with the number of entries.

PYTHONPATH=tests python tests/speed/entries.py [TASK] [COUNT ...]
"""

import sys
import tempfile
import time
from pathlib import Path

from darija_bench.submissions.entries import load_entries
from darija_bench.submissions.ranking import standings
from darija_bench.submissions.review import review_files
from made_results import made_board


def timed(action, *arguments):
    started = time.process_time()
    return action(*arguments), time.process_time() - started


def main(task="darija", *counts):
    print("CPU seconds\n| Entries | Load and validate | Rank | `validate` |\n|--:|--:|--:|--:|")
    for count in map(int, counts or (50, 500)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            made_board(folder, count, task)
            loaded, loading = timed(load_entries, [folder])
            _, ranking = timed(lambda entries: standings(entries, task).rows, loaded.entries)
            verdicts, validating = timed(review_files, [folder], folder)
            assert len(loaded.entries) == sum(not verdict.problems for verdict in verdicts) == count
            print(f"| {count} | {loading:.2f} | {ranking:.2f} | {validating:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
