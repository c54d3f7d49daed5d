"""Three timings that need no model still run, on tiny inputs. Their times are not checked."""

import subprocess
import sys
from pathlib import Path

import pytest

from browsing import chromium_program

SCRIPT = Path(__file__).parent / "speed/all.py"


@pytest.mark.slow
def test_the_quick_timings_run(tmp_path, sources):
    chromium_program()
    flags = ["--only", "figures", "results", "board", "--scale", "0.02", "--peer-python", sys.executable]
    done = subprocess.run([sys.executable, SCRIPT, *flags, "--output", tmp_path / "speed.md"], capture_output=True)
    page = (tmp_path / "speed.md").read_text(encoding="utf-8")
    assert "Failed" not in page, done.stderr.decode()
    assert all(row in page for row in ("| All figures |", "| Compare results |", "| Open a comparison |"))
