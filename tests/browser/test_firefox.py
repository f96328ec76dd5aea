import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from confusion_atlas.views.viewed_run import ViewedRun
from viewer import CY

FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")


@pytest.mark.slow
@pytest.mark.skipif(not (FIREFOX and DRIVER), reason="needs Firefox and geckodriver")
def test_firefox_opens_scrubs_and_filters(served):
    run, options = ViewedRun(served.folder / "cifar"), webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as firefox:

        def find(selector):
            return WebDriverWait(firefox, 90).until(lambda _: firefox.find_element("css selector", selector))

        def labels(epoch):
            find(f'#graph-panel[data-frame^="{epoch}|"][data-resting="true"]')
            return set(firefox.execute_script(f"return {CY}.nodes().map((node) => node.data('label'))"))

        firefox.set_window_size(1366, 850)
        firefox.get(f"{served.url}?run=cifar")
        assert labels(12) == set(run.labels)

        track = find("#epoch-slider .dash-slider-root")
        ActionChains(firefox).drag_and_drop_by_offset(track, -track.size["width"] // 2, 0).perform()
        assert labels(1)
        ActionChains(firefox).send_keys(Keys.ARROW_RIGHT).perform()
        key = run.find(2)
        assert labels(2) and f"{run.views[key].metrics['accuracy']:.1%}" in find("#scores").text

        find("#community-filter button").click()
        find("#show-all")
        members = {run.labels[at] for at in run.views[key].members(run.views[key].communities[0].id)}
        assert members <= labels(2) and len(labels(2)) < 70
        find("#tab-matrix").click()
        assert find("#sheet .heatmaplayer image").is_displayed()
