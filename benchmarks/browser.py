"""How fast the page scrubs and opens, in headless Chromium: python benchmarks/browser.py [PREDICTIONS.csv] [PART ...]

The large runs are resampled from the given true,predicted table of 1,000 classes, or else generated. The parts are
`keys` (the arrow keys) and `drags` (the slider, the first graph, and the longest that each action blocks the page).
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from confusion_atlas import from_predictions
from confusion_atlas.importers.files import import_files
from confusion_atlas.runs import archives
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.stored_views import EpochViews
from confusion_atlas.views.viewed_run import ViewedRun
from measure import report
from scale import predictions

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))
from viewer import CY, Viewer, launch  # noqa: E402
from worlds import serving, until  # noqa: E402

SCREEN = {"width": 1366, "height": 768}
PARTS = ("keys", "drags")
KEYS_A_SECOND = 8


def table() -> np.ndarray:
    """The labels and the predictions."""
    files = [argument for argument in sys.argv[1:] if argument not in PARTS]
    return pd.read_csv(files[0]).to_numpy().T if files else np.array(predictions(1000, 50))


def make_resampled_runs(folder: Path) -> None:
    """Runs of 250 and of 1,000 classes, whose 21 epochs are each a random four fifths of the table."""
    true, predicted = table()
    for classes in (250, 1000):
        among = np.flatnonzero((true < classes) & (predicted < classes))
        files = [folder / f"epoch_{epoch}.npy" for epoch in range(1, 22)]
        for epoch, file in enumerate(files, 1):
            rows = np.random.default_rng(epoch).choice(among, len(among) * 4 // 5, replace=False)
            counts = np.zeros((classes, classes), int)
            np.add.at(counts, (true[rows], predicted[rows]), 1)
            np.save(file, counts)
        (folder / "classes.txt").write_text("\n".join(f"class number {index}" for index in range(classes)))
        import_files(files, folder / f"resampled-{classes}", folder / "classes.txt")


def make_runs(folder: Path) -> None:
    shutil.copytree(bundled("runs", "cifar100-convnet"), folder / "hundred")
    true, predicted = table()
    for epoch in range(1, 13):
        random = np.random.default_rng(epoch)
        blurred = np.where(random.random(len(true)) < 0.003 * (12 - epoch), random.permutation(predicted), predicted)
        from_predictions(true, blurred, folder / "thousand", epoch=epoch)

    # Only the size of the long run matters, so its 2,200 frames and views are copies.
    source, long = ViewedRun(folder / "thousand"), folder / "long"
    shutil.copytree(source.path / "samples", long / "samples")
    shutil.copy(long / "samples" / "0.parquet", long / "samples" / "1.parquet")
    layers, splits = [f"layer{at}" for at in range(1, 6)], ["val", "train"]
    (long / "manifest.json").write_text(
        source.manifest.model_copy(update={"layers": [*layers, "output"], "splits": splits}).model_dump_json()
    )
    last = source.deepest_probe()
    probes = [(layer, lam) for layer in layers for lam in (0.0, 1.0)] + [("output", None)]
    keys = [last._replace(epoch=1, layer=layer, lam=lam, split=split) for layer, lam in probes for split in splits]
    frame, view = source.frame(last), source.views[last]
    archives.write_frames(
        long / "epochs" / "000001.npz",
        None,
        [type(frame)(key, frame.confusions, frame.predicted) for key in keys],
        splits,
    )
    digests, contents = dict.fromkeys(keys, frame.confusions.digest), ViewedRun(long).content_digests
    views = EpochViews(1, dict.fromkeys(keys, view), digests, contents, "", 99, False, None)
    views.write(long / "views" / "000001.npz")
    for epoch in range(2, 101):
        for kind in ("epochs", "views"):
            shutil.copy(long / kind / "000001.npz", long / kind / f"{epoch:06d}.npz")


def steps(page: Page, rounds: int, plain: bool = False) -> dict[str, float]:
    thumb = page.locator("#epoch-slider [role=slider]").bounding_box()
    page.mouse.move(thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] / 2)
    page.mouse.down()
    epochs = [*range(11, 0, -1), *range(2, 13)] * rounds
    times = page.evaluate(
        (HERE / "steps.js").read_text().strip().rstrip(";"), {"epochs": epochs, "first": 1, "last": 12, "plain": plain}
    )
    page.mouse.up()
    return {"median ms": float(np.median(times)), "95th percentile ms": float(np.quantile(times, 0.95))}


def key_steps(page: Page) -> dict[str, float]:
    """Four times through the 21 epochs, at a steady rate of keys."""
    page.evaluate((HERE / "key_steps.js").read_text().strip().rstrip(";"))
    page.evaluate("blocks.splice(0)")
    start = time.monotonic()
    for count, key in enumerate((["ArrowLeft"] * 20 + ["ArrowRight"] * 20) * 2):
        time.sleep(max(0, start + count / KEYS_A_SECOND - time.monotonic()))
        page.keyboard.press(key)
    Viewer(page).rest()
    times = page.evaluate("steps")
    return {
        "median ms": float(np.median(times)),
        "95th percentile ms": float(np.quantile(times, 0.95)),
        "longest task ms": page.evaluate("Math.max(0, ...blocks)"),
    }


def first_graph(page: Page, url: str) -> float:
    """The time of day at which the browser has rendered it."""
    page.add_init_script(path=HERE / "first_graph.js")
    page.goto(url, wait_until="commit")
    return page.wait_for_function("window.firstGraph").json_value() / 1000


def opened(browser: Browser, url: str) -> tuple[Viewer, float]:
    """With nothing in the browser's cache."""
    viewer = Viewer(browser.new_page(viewport=SCREEN))
    start = time.time()
    return viewer, first_graph(viewer.page, url) - start


def blocks(browser: Browser, url: str) -> dict[str, float]:
    """The longest task during each action, in ms. The browser reports none below 50."""
    viewer = Viewer(browser.new_page(viewport=SCREEN))
    viewer.page.add_init_script(path=HERE / "longest_task.js")
    actions = {
        "settling": lambda: viewer.open(url).figure(".timeline"),
        "a step": lambda: viewer.page.keyboard.press("ArrowLeft"),
        "a search": lambda: viewer.search("7"),
        "deselecting": lambda: viewer.page.keyboard.press("Escape"),
        "fitting": lambda: viewer.click("#fit"),
        "every edge": lambda: viewer.page.evaluate("atlas.go({prune: 'share', share: 0})"),
        "a community": lambda: viewer.click("#community-filter button"),
        "all classes": lambda: viewer.click("#show-all"),
        **{name: partial(viewer.tab, name) for name in ("matrix", "classes", "samples", "heatmap", "flow", "graph")},
    }
    longest = {}
    for name, action in actions.items():
        action()
        viewer.rest().page.wait_for_timeout(1500)
        longest[name] = viewer.page.evaluate("Math.max(0, ...blocks.splice(0))")
    viewer.page.close()
    return longest


def keys(folder: Path, browser: Browser) -> None:
    with serving(folder, "--read-only") as server:
        for name in ("resampled-250", "resampled-1000"):
            viewer = Viewer(browser.new_page(viewport=SCREEN))
            viewer.page.add_init_script(path=HERE / "longest_task.js")
            viewer.open(f"{server.url}?run={name}").figure(".timeline")
            viewer.page.wait_for_timeout(4000)  # the series is fetched ahead
            report(name, key_steps(viewer.page))
            viewer.page.close()


def drags(folder: Path, browser: Browser) -> None:
    make_runs(folder)
    results = {}
    for name, view in (("hundred", "&prune=share&share=0"), ("thousand", ""), ("long", "")):
        with serving(folder) as server:
            viewer, seconds = opened(browser, f"{server.url}?run={name}{view}")
            viewer.rest().figure(".timeline")
            viewer.page.wait_for_timeout(4000)  # the series is fetched ahead
            results[name] = {"first graph s": seconds, **(steps(viewer.page, 3) if name != "long" else {})}
            report(name, {**results[name], "server GB": psutil.Process(server.pid).memory_info().rss / 1e9})
            viewer.page.close()
            if name == "thousand":
                report("longest tasks", blocks(browser, f"{server.url}?run={name}"))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, HERE / "plain_page.py", folder / "hundred", str(port)]) as plain:
        try:
            until(lambda: psutil.Process(plain.pid).net_connections())
            page = browser.new_page(viewport=SCREEN)
            page.goto(f"http://127.0.0.1:{port}")
            page.wait_for_function(f"document.getElementById('graph')?._cyreg && {CY}.edges().length")
            report("plain page", theirs := steps(page, 1, plain=True))
        finally:
            plain.kill()
    report("plain / ours", {name: theirs[name] / results["hundred"][name] for name in theirs})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["CONFUSION_ATLAS_HOME"] = f"{scratch}/.home"
        parts = [part for part in PARTS if part in sys.argv] or PARTS
        if "keys" in parts:
            make_resampled_runs(Path(scratch))
            keys(Path(scratch), launch(playwright))
        if "drags" in parts:
            drags(Path(scratch), launch(playwright))
