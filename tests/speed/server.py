"""Throughput against a server with 100 ms latency and 32 slots, as a share of what that server allows.

    python tests/speed/server.py

It runs the real command, with the cache on, over all of `probe`. It fails below 85%.
"""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chat_server import serving
from helpers import cli

LATENCY, SLOTS, TARGET = 0.1, 32, 0.85


def main():
    slots, times = threading.Semaphore(SLOTS), []

    def behave(request):
        times.append(time.perf_counter())
        with slots:
            time.sleep(LATENCY)
        times.append(time.perf_counter())
        return "offensive" if len(request.text) % 2 else "not offensive"

    with serving(behave) as server, tempfile.TemporaryDirectory() as folder:
        os.environ["DARIJA_BENCH_HOME"] = folder
        started = time.perf_counter()
        cli("evaluate", "--model", "timed", "--api-base", server.url, "--tasks", "probe", "--output", folder)
        whole = time.perf_counter() - started
    count, limit, used = len(server.requests), SLOTS / LATENCY, os.times()
    rate = count / (max(times) - min(times))
    print(f"{count:,} requests at {rate:.0f} a second: {rate / limit:.1%} of the limit of {limit:.0f}")
    print(f"With start-up and figures, {whole:.1f} s: {count / whole / limit:.1%}")
    print(f"Client CPU: {(used.children_user + used.children_system) / count * 1000:.1f} ms a request, all included")
    return rate / limit < TARGET


if __name__ == "__main__":
    sys.exit(main())
