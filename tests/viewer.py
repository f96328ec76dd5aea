"""Driving the dashboard in Chromium, for the tests and the benchmarks."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

CY = "document.getElementById('graph')._cyreg.cy"


def launch(playwright):
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Viewer:
    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(90_000)
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append("a dialog opened"), dialog.dismiss()))
        page.on("request", self._check)

    def _check(self, request):
        if urlsplit(request.url).scheme.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            self.faults.append(request.url)

    def open(self, url):
        self.page.goto(url)
        return self.rest()

    def rest(self, frame=""):
        """Wait until Cytoscape shows the frame whose name starts so."""
        starts = f'[data-frame^="{frame}"]' if frame else "[data-frame]"
        self.page.wait_for_selector(f'#graph-panel{starts}[data-resting="true"]', state="attached")
        return self

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.rest()

    def choose(self, field, value):
        self.page.locator(f'select[data-field="{field}"]').select_option(value)
        return self.rest()

    def text(self, selector, containing=None):
        return self.page.locator(selector, has_text=containing).first.inner_text()

    def state(self, field):
        return self.page.evaluate(f"atlas.state.{field}")

    def cy(self, expression):
        return self.page.evaluate(f"{CY}.{expression}")

    def nodes(self):
        """What Cytoscape draws, by label."""
        return {node["label"]: node for node in self.cy("nodes().map(n => ({...n.data(), ...n.position()}))")}

    def edges(self):
        return self.cy(
            "edges().map(e => ({...e.data(), from: e.source().data('label'), to: e.target().data('label')}))"
        )

    def click_on(self, element_id, **options):
        """A real click where Cytoscape has drawn the node or the middle of the edge."""
        where = "renderedMidpoint" if "-" in element_id else "renderedPosition"
        self.page.locator("#stage canvas").click(
            position=self.cy(f"getElementById('{element_id}').{where}()"), **options
        )
        return self.rest()

    def figure(self, selector="#sheet", having="true"):
        """The traces of the first Plotly figure there, once it is drawn and the condition on ``data`` holds."""
        plot = f"document.querySelector('{selector} .js-plotly-plot')"
        self.page.wait_for_function(
            f"(data => data?.length && {having})({plot}?.querySelector('.main-svg') && {plot}.data)"
        )
        return self.page.evaluate(f"{plot}.data")

    def download(self, selector):
        with self.page.expect_download() as download:
            self.page.click(selector)
        return Path(download.value.path()).read_bytes()
