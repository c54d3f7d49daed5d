"""How the board grows with its entries, which are made up, and how quickly its pages answer in Chromium."""

import tempfile
import time
from pathlib import Path
from statistics import median

from browsing import chromium
from darija_bench.submissions.entries import load_entries
from darija_board.board import load_board
from darija_board.playground import MAX_CHARACTERS
from darija_board.server import launch
from darija_board.site import Site
from darija_data.hub.dataset import load_splits
from made_results import made_board

PAINTED = """async ([selector, text]) => {
    const node = document.querySelector(selector), start = performance.now();
    if (text === null) node.click();
    else { node.value = text; node.dispatchEvent(new Event("input", {bubbles: true})); }
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""

ANSWERED = """async text => {
    const form = document.getElementById("play"), start = performance.now();
    form.elements.sentence.value = text;
    form.requestSubmit();
    const answer = document.getElementById("answer");
    await new Promise(done => new MutationObserver(done).observe(answer, {childList: true}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    if (!answer.querySelector("table")) throw new Error(answer.textContent);
    return (performance.now() - start) / 1000;
}"""


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def browse(page, url, task, shots):
    def open_page(name, ready):
        page.goto(f"{url}{task}/{name}.html")
        page.wait_for_selector(ready)

    def painted(selector, texts):
        return median(page.evaluate(PAINTED, [selector, text]) for text in texts)

    def open_model():
        page.click("#ranking tbody tr:visible .name")
        page.wait_for_selector(".chart .dot")

    seconds = {}
    for name, view, ready in (
        ("index", "ranking", "#ranking"),
        ("attacks", "heat map", "#heat"),
        ("charts", "charts", ".tag"),
    ):
        seconds[f"Open the {view}"] = timed(lambda name=name, ready=ready: open_page(name, ready))
        if shots:
            page.screenshot(path=f"{shots}-{name}.png")
        if name != "charts":
            seconds[f"Sort the {view}"] = painted(f"{ready} thead th:last-child button", [None] * 5)
            seconds[f"Search the {view}"] = painted("input[type=search]", ["1", "", "02", "", "model"])
    open_page("index", "#ranking")
    seconds["Open a model"] = timed(open_model)
    seconds["Open a comparison"] = timed(lambda: open_page("compare", ".chart .dot"))
    return seconds


def measure(browser, size, task, shots):
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results")
        made_board(results, size, task, release=None)
        seconds = {"Validate": timed(lambda: load_entries([results]))}
        start = time.perf_counter()
        board = load_board([results])
        app, url = launch(Site(board, live=True), "127.0.0.1", None, wait=False)
        seconds["Start: validate, rank, listen"] = time.perf_counter() - start
        seconds["Export, once started"] = timed(lambda: Site(board, live=False).export(Path(scratch, "site")))
        page = browser.new_page(viewport={"width": 1320, "height": 900})
        seconds |= browse(page, url, task, shots and shots / str(size))
        page.close()
        app.get_blocks().close(verbose=False)
    return seconds


def report(page, sizes, shots=None):
    with chromium() as browser:
        _, few, many = (measure(browser, max(size, 2), "darija", shots) for size in (2, *sizes))  # the first warms up
    page.table("The board, in seconds", *(f"{size} entries" for size in sizes))
    for step in few:
        page.row(step, f"{few[step]:.2f}", f"{many[step]:.2f}")


def report_playground(page, lengths, tries=5):
    """From sending a new text to seeing its attacks."""
    words = " ".join(row.text for row in load_splits("darija", ["validation"])["validation"])
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        made_board(Path(scratch), 2, release=None)
        app, url = launch(Site(load_board([Path(scratch)]), live=True), "127.0.0.1", None, wait=False)
        tab = browser.new_page()
        page.table("The playground, in seconds", "Median", "Slowest")
        page.row("Open it for the first time", f"{timed(lambda: tab.goto(f'{url}playground.html')):.2f}", "")
        for length in (min(length, MAX_CHARACTERS) for length in lengths):
            texts = [words[length * (number + 1) :][:length] for number in range(tries)]
            seconds = [tab.evaluate(ANSWERED, text) for text in texts]
            page.row(f"Attack {length} characters", f"{median(seconds):.2f}", f"{max(seconds):.2f}")
        app.get_blocks().close(verbose=False)
