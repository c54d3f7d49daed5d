import os
import subprocess
import sys
from importlib.metadata import packages_distributions, requires

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from darija_board.space import assemble
from helpers import cli


@pytest.fixture(scope="module")
def space(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    assemble(folder, results)
    return folder


def installed_by(lines, extras=()):
    """The distributions that these requirements bring."""
    for wanted in map(Requirement, lines):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield canonicalize_name(wanted.name)
            yield from installed_by(requires(wanted.name) or [], wanted.extras)


def test_the_card_and_the_requirements_agree(space):
    card = yaml.safe_load((space / "README.md").read_text(encoding="utf-8").split("---")[1])
    pins = dict(line.split("==") for line in (space / "requirements.txt").read_text().split())
    assert (card["sdk"], card["sdk_version"], card["python_version"]) == ("gradio", pins["gradio"], "3.11")
    assert len(card["short_description"]) <= 60
    assert [path.name for path in space.rglob("*.edits.*")] == ["probe.edits.json.xz"]


def test_the_space_runs_on_its_own_files_and_requirements(space, tmp_path):
    allowed = set(installed_by((space / "requirements.txt").read_text().split()))
    assert not allowed & {"torch", "transformers", "datasets", "pyarrow"}
    owners = packages_distributions().items()
    absent = [name for name, ours in owners if not set(map(canonicalize_name, ours)) & (allowed | {"darija-bench"})]
    start = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); runpy.run_path('app.py', None, '__main__')"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("GRADIO_")}
    with subprocess.Popen([sys.executable, "-c", start], cwd=space, env=env, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().split()[4]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert "4 re-run by a maintainer" in client.get("probe/index.html").text
                for path in ("playground", "about", "probe/examples", "probe/compare", "probe/charts"):
                    assert client.get(f"{path}.html").status_code == 200
        finally:
            app.terminate()


def test_push(tmp_path, hub):
    hub.files = dict.fromkeys([".gitattributes", "darija_bench/submissions/released/probe/withdrawn.json"], b"{}")
    assert "/spaces/org/board/commit/d" in cli("space", tmp_path / "space", "--push", "org/board").stdout
    [created] = hub.posted["/api/repos/create"]
    assert (created["type"], created["sdk"], created["visibility"]) == ("space", "gradio", "private")
    commit = hub.posted["/api/spaces/org/board/commit/main"]
    paths = {
        kind: {line["value"]["path"] for line in commit if line["key"] == kind} for kind in ("file", "deletedFile")
    }
    assert paths["file"] == set((tmp_path / "space" / ".darija-bench-space").read_text(encoding="utf-8").splitlines())
    assert paths["deletedFile"] == {"darija_bench/submissions/released/probe/withdrawn.json"}

    hub.shutdown()
    hub.server_close()
    down = cli("space", "--push", "org/board", check=False)
    assert down.stderr.startswith("Error: Could not push org/board")
