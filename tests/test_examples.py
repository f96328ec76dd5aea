import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
import urllib.request

import pytest

from confusion_atlas import AtlasWarning
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import ROOT, hits


@pytest.fixture
def run_example(tmp_path, monkeypatch, recwarn):
    """Runs an example as a script, but in this process, which has its libraries imported already."""

    def run(name, *arguments):
        script = str(ROOT / "examples" / f"{name}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(script, run_name="__main__")
        assert [str(warning.message) for warning in recwarn if warning.category is AtlasWarning] == []

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "epochs", "accuracy"),
    [("plain_loop", 3, 0.6), ("with_lightning", 2, 0.6), ("text", 3, 0.8), ("from_scikit_learn", 3, 0.7)],
)
def test_the_example_makes_its_run(name, epochs, accuracy, run_example, tmp_path):
    if name == "with_lightning":
        pytest.importorskip("lightning")
    run_example(name)
    run = ViewedRun(next((tmp_path / "runs").iterdir()))
    assert len(run.headers) == epochs and run.views[run.find()].metrics["accuracy"] > accuracy


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("CONFUSION_ATLAS_TEST_DOWNLOADS"), reason="It downloads a model")
def test_the_trainer_s_example_at_a_small_size(run_example, tmp_path):
    pytest.importorskip("peft"), pytest.importorskip("datasets")
    run_example("with_trainer", "--intents", "4", "--steps", "30")
    run = ViewedRun(tmp_path / "runs" / "banking77")
    state = json.loads((tmp_path / "banking77-checkpoints" / "checkpoint-30" / "trainer_state.json").read_text())
    logged = {entry["step"]: entry["eval_accuracy"] for entry in state["log_history"] if "eval_accuracy" in entry}
    assert {step: hits(run, step)[0] / 160 for step in run.headers} == logged
    # The Trainer's own figure, 0.72 after so few steps. It has only to show that the two agree on more than guessing.
    assert logged[30] > 2 * 0.25
    assert run.classes[0] == "card_arrival" and run.samples("val")["text"][0].as_py() == "How do I locate my card?"


@pytest.mark.slow
def test_the_python_samples_in_the_docs_run(world, tmp_path):
    """They are run one after another, on the names that they take for granted."""
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    samples = [
        sample for page in pages for sample in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]
    assert len(samples) >= 5
    (tmp_path / "data").symlink_to(world.data)
    (tmp_path / "checkpoints").symlink_to(world.checkpoints)
    (tmp_path / "net.py").write_text((ROOT / "tests" / "tiny_net.py").read_text() + "\nNet = Tiny\n")
    script = (ROOT / "tests" / "docs_prelude.py").read_text() + "\n".join(samples)
    search_path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": search_path, "BROWSER": "true"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "AtlasWarning" not in done.stderr, done.stderr


@pytest.mark.slow
def test_show_puts_the_dashboard_in_a_notebook(analysed):
    nbclient = pytest.importorskip("nbclient")
    from nbformat import v4

    notebook = v4.new_notebook(
        cells=[v4.new_code_cell(f"import confusion_atlas; url = confusion_atlas.open_run({str(analysed)!r}).show()")]
    )
    client = nbclient.NotebookClient(notebook, timeout=120)
    with client.setup_kernel():
        frame = client.execute_cell(notebook.cells[0], 0).outputs[0].data["text/html"]
        url = re.search(r'<iframe.*src="(http://127\.0\.0\.1:\d+/)\?run=tiny"', frame, re.DOTALL)[1]
        os.killpg(client.km.provisioner.pgid, signal.SIGINT)  # as the notebook's stop button does
        time.sleep(1)
        with urllib.request.urlopen(url + "api/outline") as response:
            assert b"a_top" in response.read()
