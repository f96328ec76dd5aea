import os
import shutil

import pytest

from cifar_archive import CLASSES, RUN, SITECUSTOMIZE, mirror
from worlds import serving


@pytest.mark.slow
def test_one_click_fetches_the_images_with_progress_or_says_that_it_is_offline(viewer, tmp_path, own_home):
    page, run = viewer.page, shutil.copytree(RUN.path, tmp_path / "run")
    (tmp_path / "site").mkdir()
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    with mirror() as source:
        (tmp_path / "site" / "sitecustomize.py").write_text(SITECUSTOMIZE.format(source.fields))
        # Should torchvision ever keep its own address, the request still ends at the mirror.
        proxies = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{source.server_port}")
        with serving(run, env={"PYTHONPATH": path, "no_proxy": "127.0.0.1", **proxies}) as server:
            viewer.open(f"{server.url}?edge={CLASSES[0]},{CLASSES[1]}")
            assert ".png" in viewer.text(".mistakes")
            page.click("#fetch-images")
            assert "127.0.0.1 failed (Connection refused). If you are offline" in viewer.text("#images .warning")
            source.connect()
            page.click("#fetch-images")
            viewer.text("#images", "1 of 169 MB")
            assert float(page.get_attribute("#images progress", "value")) > 0
            source.release.set()
            page.wait_for_selector(".mistakes img")
            page.wait_for_selector("#images", state="hidden")
            page.goto("about:blank")
