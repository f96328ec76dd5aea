"""Take the manual's pictures: python docs/screenshots.py [NAME ...]

Each is a function here, named as its file in docs/images. They use the demo's runs, and need no download.
"""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import sync_playwright

from confusion_atlas import from_predictions
from confusion_atlas.runs.demo_runs import copy_runs
from confusion_atlas.values.reporter import Reporter
from confusion_atlas_app.server.demo import LIVE_RUN, live_spec

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent / "tests"))
from viewer import Viewer, launch  # noqa: E402
from worlds import frauds, serving  # noqa: E402

SCREEN = {"width": 1366, "height": 800}
CNN = "cifar100-convnet"
RELEASED, CANDIDATE = "text-banking77-released", "text-banking77-candidate"


@dataclass(frozen=True)
class Camera:
    """A run that is put into ``runs`` can be opened too."""

    viewer: Viewer
    url: str
    runs: Path

    def open(self, run: str, **state: object) -> Viewer:
        return self.viewer.open(f"{self.url}?{urlencode({'run': run, 'theme': 'light', **state})}")

    def frame(self) -> Image.Image:
        page = self.viewer.rest().page
        page.wait_for_selector(".pending", state="detached")
        page.mouse.move(0, 0)
        page.wait_for_timeout(1500)
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


PICTURES: dict[str, Callable[[Camera], list[Image.Image] | None]] = {}


def picture(arrange: Callable[[Camera], list[Image.Image] | None]) -> None:
    """``arrange`` leaves the page as it is to be taken, or else returns the frames of a film."""
    PICTURES[arrange.__name__] = arrange


@picture
def dashboard(camera: Camera) -> None:
    camera.open(CNN).figure(".timeline")


@picture
def plan(camera: Camera) -> None:
    camera.open(CNN).click("[data-action=more_data] summary").figure(".timeline")


@picture
def scrubbing(camera: Camera) -> list[Image.Image]:
    viewer, frames = camera.open(CNN, epoch=1), []
    for epoch in range(1, 13):
        viewer.rest(f"{epoch}|")
        frames.append(camera.frame().resize((956, 560), Image.Resampling.LANCZOS))
        viewer.page.keyboard.press("ArrowRight")
    return frames


@picture
def edge(camera: Camera) -> None:
    camera.open(CNN).click("#community-filter button:has-text('trees')").click(".finding:has-text('maple')").figure(
        "#detail"
    )


@picture
def taxonomy(camera: Camera) -> None:
    camera.open(CNN, tab="taxonomy")


@picture
def scores(camera: Camera) -> None:
    from_predictions(*frauds(), camera.runs / "fraud", classes=["legitimate", "fraud"])
    camera.open("fraud", tab="scores", threshold=0.3).figure("#curves")


@picture
def banking(camera: Camera) -> None:
    camera.open(CANDIDATE)


@picture
def causes(camera: Camera) -> None:
    viewer = camera.open(CANDIDATE).click("#by-cause").click("#cause-summary >> text=Too few samples")
    viewer.figure(".cause")


@picture
def review(camera: Camera) -> None:
    page = camera.open(CANDIDATE, tab="review").page
    page.wait_for_selector('#review[aria-busy="false"] .subject')
    page.fill("#review-name", "reviewer 1")
    page.keyboard.press("Enter")
    for key in "rk":
        page.keyboard.press(key)
    page.wait_for_selector('#review-tally:has-text("1 kept · 1 relabelled")')
    page.wait_for_selector('[data-saving="saved"]')


@picture
def compare(camera: Camera) -> None:
    camera.open(CANDIDATE, tab="compare", vs_run=RELEASED, layer="output")


@picture
def classes(camera: Camera) -> None:
    viewer = camera.open(CANDIDATE, tab="classes")
    viewer.click("#classes-table .ag-cell >> text=declined_card_payment")


@picture
def samples(camera: Camera) -> None:
    from confusion_atlas.pipeline.commands import run_training

    run_training(live_spec(camera.runs), Reporter())
    camera.open(LIVE_RUN, tab="samples").choose("outcome", "Mistakes").click(".sample")


def main(folder: Path, names: list[str]) -> None:
    os.environ["CONFUSION_ATLAS_HOME"] = str(folder / "home")
    runs = folder / "runs"
    copy_runs(runs)
    with serving(runs) as server, sync_playwright() as playwright:
        browser = launch(playwright)
        for name in names:
            camera = Camera(Viewer(browser.new_page(viewport=SCREEN)), server.url, runs)
            if film := PICTURES[name](camera):
                times = [450] * (len(film) - 1) + [2500]
                film[0].save(
                    DOCS / "images" / f"{name}.gif", save_all=True, append_images=film[1:], duration=times, loop=0
                )
            else:
                camera.frame().save(DOCS / "images" / f"{name}.png", optimize=True)
            if camera.viewer.faults:
                sys.exit(f"{name}: {camera.viewer.faults}")
            camera.viewer.page.close()
            shutil.rmtree(runs / CANDIDATE / "review", ignore_errors=True)  # no later picture shows these decisions


if __name__ == "__main__":
    if strangers := set(sys.argv[1:]) - set(PICTURES):
        sys.exit(f"There is no picture {', '.join(strangers)}. Choose from: {', '.join(PICTURES)}.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(scratch), sys.argv[1:] or list(PICTURES))
