"""How soon samples and findings reach the page: python benchmarks/diagnosis.py [RUN]

RUN, by default the bundled CNN, is opened with empty caches while a training keeps every core busy.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

from confusion_atlas import from_predictions
from confusion_atlas.runs.bundled import bundled
from measure import report

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from viewer import Viewer, launch
from worlds import serving

SAMPLES, CLASSES = 1_000_000, 20
TRAINING = """
import torch, torchvision
model, images = torchvision.models.resnet18(), torch.randn(64, 3, 64, 64)
print(flush=True)
while True:
    model(images).sum().backward()
"""
UNTIL_SHOWN = """async (change) => {
  const start = performance.now();
  atlas.go(change);
  while (sheet.dataset.stale !== "no") await new Promise(requestAnimationFrame);
  await new Promise((rendered) => requestAnimationFrame(() => setTimeout(rendered)));
  return performance.now() - start;
}"""


def pages(browser: Browser, folder: Path) -> None:
    """From the change of view until the browser has rendered the page, each for the first time."""
    random = np.random.default_rng(0)
    true, words = random.integers(0, CLASSES, SAMPLES), np.array([f"word{at} " for at in range(5000)])
    scores = random.random((SAMPLES, CLASSES), np.float32) ** 4 + 0.7 * np.eye(CLASSES, dtype=np.float32)[true]
    texts = np.add.reduce(words.astype(object)[random.integers(0, len(words), (8, SAMPLES))])
    columns = pd.DataFrame({"site": random.choice(list("abcdef"), SAMPLES)})
    from_predictions(true, scores / scores.sum(1, keepdims=True), folder, texts=texts, metadata=columns)
    changes = {
        "opening the tab": {"tab": "samples"},
        "the next page": {"page": 1},
        "the last page": {"page": SAMPLES // 60},
        "another order": {"order": "unsurest"},
        "mistakes": {"outcome": "wrong"},
        "a confidence": {"confidence": [0.1, 0.6]},
        "a slice": {"slice": "site: c"},
        "a text": {"text": "Word12"},
        "another text": {"text": "Word7"},
        "a label": {"label": 3},
    }
    with serving(folder) as server:
        viewer = Viewer(browser.new_page()).open(server.url)
        viewer.page.wait_for_selector("#detail:not(:has(.pending)) h2")
        times = {name: viewer.rest().page.evaluate(UNTIL_SHOWN, change) for name, change in changes.items()}
        report("a page of a million samples, ms", times)
        viewer.page.close()


def findings(browser: Browser, run: Path) -> None:
    threads = {**os.environ, "OMP_NUM_THREADS": str(os.cpu_count())}
    command = [sys.executable, "-c", TRAINING]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=threads, start_new_session=True) as training:
        try:
            training.stdout.readline()
            with serving(run) as server:
                page, start, times = browser.new_page(), time.perf_counter(), {}
                page.goto(server.url, wait_until="commit")
                awaited = {
                    "graph": "[data-frame]",
                    "first findings": ".finding",
                    "all": "#detail:not(:has(.pending)) h2",
                }
                for name, selector in awaited.items():
                    page.wait_for_selector(selector, timeout=600_000)
                    times[name] = time.perf_counter() - start
                report("seconds from the request, beside a training", times)
                page.close()
        finally:
            training.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["CONFUSION_ATLAS_HOME"] = f"{scratch}/.home"
        chromium = launch(playwright)
        findings(chromium, Path(sys.argv[1]) if sys.argv[1:] else bundled("runs", "cifar100-convnet"))
        pages(chromium, Path(scratch, "million"))
