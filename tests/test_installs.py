import re
import subprocess
import sys
import tomllib

import pytest

from worlds import ROOT

TEST_TOOLS = ["hypothesis", "infomap", "playwright", "pytest", "pytest-xdist", "selenium"]


@pytest.mark.installs
def test_it_works_with_the_lowest_declared_versions(tmp_path):
    """Downloads another PyTorch. What those versions need in turn is taken at its newest.

    The tests of the extras are skipped.
    """
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in declared]
    assert all("==" in requirement for requirement in lowest)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary"]
    subprocess.run([*install, *lowest, *TEST_TOOLS, "--editable", ROOT], check=True)
    assert b"analyze" in subprocess.check_output([python.with_name("confusion-atlas"), "--help"])
    subprocess.run([python, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal"], cwd=ROOT, check=True)
