"""The page while the worker runs, behind a proxy, and the demo from a wheel."""

import http.client
import http.server
import re
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from PIL import Image

from confusion_atlas import from_predictions
from confusion_atlas.jobs import client
from worlds import ROOT, TINY, serving

pytestmark = pytest.mark.usefixtures("own_home")


def test_a_run_fills_in_and_the_page_asks_for_more(viewer, world, checkpoints, tmp_path):
    page, runs = viewer.page, tmp_path / "runs"
    runs.mkdir()
    (checkpoints / "epoch_3.pth").rename(tmp_path / "later.pth")
    with serving(runs) as server:
        page.goto(server.url)
        assert "confusion-atlas analyze" in viewer.text("#notice", "No runs here yet")
        page.click("#export-button")
        page.click("#export-page-html")
        assert viewer.text("#toast") == "There is nothing to export until a run is open."
        client.submit(world.spec(runs / "live", TINY, checkpoints, tmp_path / "data"))
        assert "data does not exist" in viewer.text("#notice", "The job failed")
        shutil.copytree(world.data, tmp_path / "data")
        page.click("#jobs-title")
        page.click("#job-list >> text=Retry")
        viewer.rest("2|third")

        (tmp_path / "later.pth").rename(checkpoints / "epoch_3.pth")
        viewer.pick("form-layer", "second.0")
        viewer.pick("form-lam", "0.5")
        page.click("#extend")
        viewer.rest("3|third")
        assert "second.0" in viewer.text("#layer-slider", "second.0") and viewer.choose("lam", re.compile("0.5"))

        edge = max(viewer.rest().edges(), key=lambda edge: edge["count"])
        viewer.click_on(edge["id"]).choose("change", "Keep only the border")
        page.click("#try-change")
        assert "points (95%, 20 images)" in viewer.text(".effect") and page.locator(".samples.large img").count() == 12
        Image.new("RGB", (50, 50), "white").save(tmp_path / "edited.png")
        with page.expect_file_chooser() as chooser:
            page.click("#upload-edit")
        chooser.value.set_files(tmp_path / "edited.png")
        assert viewer.text("#detail", "Your edit, on") and page.locator(".samples.large img").count() == 2
        page.goto("about:blank")


def test_it_works_behind_a_proxy_under_a_prefix_and_extracts_a_taxonomy(viewer, tmp_path):
    (tmp_path / "groups.csv").write_text("class,kind\n0,a\n1,a\n2,b\n3,b\n")
    from_predictions(
        [0, 1, 2, 3] * 9, [1, 0, 3, 2] * 8 + [2, 1, 2, 3], tmp_path / "run", groups=tmp_path / "groups.csv"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/team/atlas/"):
                return self.send_error(404)
            upstream = http.client.HTTPConnection("127.0.0.1", port)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream.request(self.command, self.path.removeprefix("/team/atlas"), body, dict(self.headers))
            response = upstream.getresponse()
            self.send_response(response.status)
            for header in response.getheaders():
                self.send_header(*header) if header[0] != "Transfer-Encoding" else None
            self.end_headers()
            self.wfile.write(response.read())

        do_POST = do_GET

    proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    with serving(
        tmp_path / "run", "--port", port, "--url", f"http://127.0.0.1:{proxy.server_port}/team/atlas/"
    ) as server:
        assert len(viewer.open(server.url).tab("graph").edges()) == 5 and "token" not in viewer.page.url
        viewer.click("#tab-taxonomy").page.click("#extract")
        assert "1.00" in viewer.text("#taxonomy-scores")
        viewer.rest().pick("form-threshold", "ρ > 0.5")
        viewer.page.click("#extract")
        viewer.page.wait_for_function("document.querySelector('[data-choice=taxonomy] input')?.value.endsWith('0.5')")
        viewer.page.goto("about:blank")
    proxy.shutdown()


def test_the_demo_runs_from_a_wheel_outside_the_checkout(viewer, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "node_modules", "build", "tests", "*.egg-info")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True)
    shutil.rmtree(source)
    for package in ("analysis/confusion_atlas", "app/confusion_atlas_app"):
        modules = {path.relative_to((ROOT / package).parent) for path in (ROOT / package).rglob("*.py")}
        assert all((tmp_path / "site" / module).exists() for module in modules)
    (tmp_path / "site" / "confusion_atlas_assets" / "mark.css").write_text("#app { --from: wheel }")

    with serving(command="demo", env={"PYTHONPATH": str(tmp_path / "site")}) as server:
        assert len(viewer.open(server.url).nodes()) == 100
        assert viewer.page.evaluate("getComputedStyle(app).getPropertyValue('--from')").strip() == "wheel"
        viewer.pick("run", "fashion-mnist-live")
        viewer.page.wait_for_selector('#graph-panel[data-frame^="2|"]', timeout=240_000)
        assert "Sneaker" in viewer.rest().nodes()
        viewer.page.click("#jobs-title")
        viewer.page.click("#job-list >> text=Cancel")
        assert "Finished checkpoints are kept" in viewer.text("#job-list", "cancelled")
        viewer.page.goto("about:blank")
