"""The page while the worker runs, behind a proxy, and the demo from a wheel."""

import io
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest
from PIL import Image

from confusion_atlas import from_predictions
from confusion_atlas.jobs import client
from worlds import ROOT, TINY, serving, until

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.slow]  # each starts servers and workers of its own


def test_a_run_fills_in_and_the_page_asks_for_more(viewer, world, checkpoints, tmp_path):
    page, runs = viewer.page, tmp_path / "runs"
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
        viewer.rest("2|output")
        assert page.locator("#job-list >> text=Retry").count() == 0

        (tmp_path / "later.pth").rename(checkpoints / "epoch_3.pth")
        viewer.pick("form-layer", "second.0")
        page.click("#extend")
        assert viewer.text("#job-list", "Adding the layer second.0")
        viewer.rest("3|output")
        assert page.input_value("[name=layer]") == page.input_value("[name=lam]") == ""
        viewer.pick("form-lam", "0.5")
        page.click("#extend")
        page.wait_for_function("atlas.outline.series.filter((each) => each.lam === 0.5 && each.epochs[2]).length === 8")
        assert viewer.text("#layer-slider", "second.0") and viewer.choose("lam", "50% true labels")

        edge = max(viewer.rest().edges(), key=lambda edge: edge["count"])
        viewer.click_on(edge["id"]).choose("change", "Keep only the border")
        page.click("#try-change")
        assert "points (95%, 20 images)" in viewer.text(".effect") and page.locator(".samples.large img").count() == 12
        assert viewer.text(".outcome .frame") == "epoch 3, the model's output, val"
        chosen = page.locator(".to-edit img").last.get_attribute("title")
        viewer.click(".to-edit button:last-child")
        original = Image.open(io.BytesIO(viewer.download("#download-original")))
        assert original.tobytes() == Image.open(tmp_path / "data" / chosen).tobytes()
        Image.new("RGBA", (50, 50)).save(tmp_path / "edited.png")
        with page.expect_file_chooser() as chooser:
            page.click("#upload-edit")
        chooser.value.set_files(tmp_path / "edited.png")
        assert "transparent parts in grey" in viewer.text(".outcome[open]", f"Your edit of {chosen}")
        assert page.locator(".outcome").count() == page.locator(".outcome[open] img").count() == 2
        page.goto("about:blank")


NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors; events {{}}
http {{
  access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{outer};
    location /team/atlas {{ proxy_pass http://127.0.0.1:{inner}; }}
    location /team/atlas/api/export {{ proxy_pass http://127.0.0.1:{inner}; proxy_read_timeout 5s; }}
    location /stripped/ {{ proxy_pass http://127.0.0.1:{inner}/; }}
  }}
}}"""
SLOW_EXPORTS = """
import time
from confusion_atlas.exporters import table_files
quick = table_files.table_bytes
table_files.table_bytes = lambda *given: time.sleep(7) or quick(*given)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_it_works_behind_nginx_under_a_prefix_and_extracts_a_taxonomy(viewer, tmp_path):
    (tmp_path / "groups.csv").write_text("class,kind\n0,a\n1,a\n2,b\n3,b\n")
    run = from_predictions(
        [0, 1, 2, 3] * 9, [1, 0, 3, 2] * 8 + [2, 1, 2, 3], tmp_path / "run", groups=tmp_path / "groups.csv"
    )
    page, outer, inner = viewer.page, free_port(), free_port()
    (tmp_path / "nginx.conf").write_text(NGINX.format(folder=tmp_path, outer=outer, inner=inner))
    (tmp_path / "sitecustomize.py").write_text(SLOW_EXPORTS)
    slow = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])}
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            url = f"http://127.0.0.1:{outer}/team/atlas"
            with serving(run.path, "--port", inner, "--url", url, env=slow) as server:
                assert len(viewer.open(server.url).tab("graph").edges()) == 5 and "token" not in page.url
                assert viewer.open(f"{url}?tab=taxonomy").state("tab") == "taxonomy"
                page.click("#extract")
                assert "1.00" in viewer.text("#taxonomy-scores")
                viewer.rest().pick("form-threshold", "ρ > 0.5")
                page.click("#extract")
                page.wait_for_function("document.querySelector('[data-choice=taxonomy] input')?.value.endsWith('0.5')")
                assert viewer.download("#export-table-csv").startswith(b"epoch,layer")
                assert viewer.faults == []
            assert viewer.text("#connection:visible") == "A proxy cannot reach the server (HTTP 502)."
            with serving(run.path, "--port", inner, "--url", f"http://127.0.0.1:{outer}/stripped/") as server:
                assert viewer.open(server.url).figure()
                page.goto("about:blank")
        finally:
            nginx.terminate()
    viewer.faults[:] = [fault for fault in viewer.faults if not re.search("50[24]|403|did not respond", fault)]


def test_a_thousand_runs_are_listed_in_natural_order_and_searched(viewer, tmp_path):
    run = from_predictions([0, 1, 1], [0, 1, 0], tmp_path / "run").path
    for trial in range(1000):
        (tmp_path / "sweep" / f"a_long_name_for_a_sweep_of_learning_rates_{trial}").mkdir(parents=True)
        (tmp_path / "sweep" / f"a_long_name_for_a_sweep_of_learning_rates_{trial}" / "atlas").symlink_to(run)
    with serving(tmp_path / "sweep") as server:
        page, picker = viewer.open(server.url).page, viewer.page.locator("#run-picker input").first
        picker.click()
        page.wait_for_selector("[role=option]:visible")
        names = page.locator("[role=option]:visible").all_text_contents()
        assert [int(re.search(r"\d+", name)[0]) for name in names] == list(range(1000))
        (tmp_path / "sweep" / "new").symlink_to(run)
        for _ in range(2):  # the page asks again only when it has dealt with the first answer
            with page.expect_response(lambda response: "status" in response.url and "new" in response.json()["runs"]):
                pass
        assert page.locator("[role=option]:visible").count() >= 1000
        picker.fill("s_731/")
        page.wait_for_function("document.querySelectorAll('#run-picker [role=option]').length === 1")
        page.click("[role=option]:visible")
        assert viewer.rest().state("run").endswith("_731/atlas")
        assert picker.evaluate("input => input.scrollWidth <= input.clientWidth")
        page.goto("about:blank")


def test_the_demo_runs_from_a_wheel_outside_the_checkout(viewer, tmp_path, own_home):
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
        until((own_home / "demo" / "fashion-mnist-live" / "manifest.json").exists, 240)
        viewer.page.goto(f"{server.url}?run=fashion-mnist-live")
        viewer.page.wait_for_selector('#graph-panel[data-frame^="2|"]', timeout=240_000)
        assert "Sneaker" in viewer.rest().nodes()
        viewer.page.click("#jobs-title")
        viewer.page.click("#job-list >> text=Cancel")
        assert "Finished checkpoints are kept" in viewer.text("#job-list", "cancelled")
        viewer.page.goto("about:blank")
