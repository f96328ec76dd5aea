import re
import subprocess
import sys
import tomllib

import pytest

from worlds import ROOT

SUITE = ["tests/test_analysis.py", "tests/test_exports.py", "tests/test_class_scores.py", "tests/test_importing.py"]
IN_A_BROWSER = ["tests/browser/test_diagnosis.py"]


@pytest.mark.installs
def test_it_works_with_the_lowest_declared_versions(tmp_path):
    """Downloads another PyTorch. What those versions need in turn is taken at its newest."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([\d.]+).*", r"==\1", requirement) for requirement in declared]
    assert all("==" in requirement for requirement in lowest)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary"]
    subprocess.run([*install, *lowest, "pytest", "playwright", "--editable", ROOT], check=True)
    assert b"analyze" in subprocess.check_output([python.with_name("confusion-atlas"), "--help"])
    subprocess.run([python, "-m", "pytest", "-q", *SUITE, *IN_A_BROWSER], cwd=ROOT, check=True)
