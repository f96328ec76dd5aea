"""Who reaches the server, and what they can ask of it."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import sys
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from confusion_atlas import AtlasError
from confusion_atlas.jobs import dashboard, statistics
from confusion_atlas.jobs.queue import all_jobs
from confusion_atlas.runs.caches import derived
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.dashboard import create_app
from inline_jobs import command
from planted import diagnosed
from worlds import files_of, serving, until, workers

pytestmark = pytest.mark.usefixtures("own_home")


def fetch(url, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)
    posting = {} if body is None else {"Content-Type": "application/json"}
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), {**posting, **headers})
    with connection.getresponse() as response:
        response.text = response.read().decode(errors="replace")
    connection.close()
    return response


def answer(url, path, body=None):
    return json.loads(fetch(url, path, body).text)


def served(folder, read_only=False):
    """A client of the dashboard in this process, for what does not depend on the socket."""
    return create_app(Library(folder, read_only)).server.test_client()


def test_requests_stay_inside_the_runs_and_name_no_code(run, analysed, tmp_path):
    shutil.copytree(analysed, tmp_path / "outside")
    server = served(run.parent)
    for name in ("../outside", str(tmp_path / "outside"), "tiny/../../outside"):
        assert "There is no run" in server.get("/api/outline?" + urlencode({"run": name})).json["error"]
    assert server.post("/api/jobs/extend?run=tiny", data='{"lam": 0.5}', content_type="text/plain").status_code == 403

    def refusal(kind, **options):
        return server.post(f"/api/jobs/{kind}?run=tiny", json=options).json["error"]

    assert "only for a run that you made" in refusal("extend", lam=0.5, model="os:abort")
    assert "no hierarchy" in refusal("taxonomy", hierarchy=str(run / "manifest.json"))
    assert "no kind of job" in refusal("analyze", model="os:abort")
    assert "epoch is invalid" in server.get("/api/frame?run=tiny&epoch=x").json["error"]
    assert all_jobs() == []


@pytest.mark.slow
def test_another_address_requires_the_printed_token(run):
    with serving(run, "--host", "0.0.0.0") as server:
        url, token = server.url, server.url.partition("token=")[2]
        assert len(token) >= 32
        for path in ("/", "/api/outline", "/assets/main.mjs", "/?token=wrong", "/?token=%C3%A9"):
            assert fetch(url, path).status == 403
        welcome = fetch(url, f"/?token={token}&epoch=2")
        assert (welcome.status, welcome.headers["Location"]) == (
            302,
            "/?epoch=2",
        ) and "HttpOnly" in welcome.headers["Set-Cookie"]
        assert fetch(url, "/api/outline", Cookie=welcome.headers["Set-Cookie"].split(";")[0]).status == 200


@pytest.fixture
def printed_link(run, monkeypatch):
    """Runs ``serve`` with those options up to where it would answer. Gives its link, its port and a client."""
    listening = {}

    def create_server(app, sockets, **settings):
        listening.update(port=sockets[0].getsockname()[1], client=app.test_client())
        return SimpleNamespace(run=sockets[0].close)

    def serve(*options):
        said = command("serve", run, "--port", 0, "--no-browser", *options).stdout
        return urlsplit(re.search(r"http://\S+", said)[0]), listening["port"], listening["client"]

    monkeypatch.setattr("waitress.create_server", create_server)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)  # these two would outlast the test
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return serve


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_on_every_ipv6_address_the_link_names_loopback_in_brackets(printed_link):
    link, port, _ = printed_link("--host", "::")
    assert link.netloc == f"[::1]:{port}" and link.query.startswith("token=")


def test_a_token_with_special_characters_is_quoted_in_the_link(printed_link, monkeypatch):
    token = "a b&c=d+e/f?g#h%41é"
    monkeypatch.setenv("CONFUSION_ATLAS_TOKEN", token)
    link, _, client = printed_link("--url", "http://localhost/")
    assert parse_qs(link.query) == {"token": [token]} and link.fragment == ""
    assert client.get("/api/outline").status_code == 403
    assert client.get(f"/?{link.query}").status_code == 302
    assert client.get("/api/outline").status_code == 200


def test_read_only_refuses_every_job_and_viewing_writes_nothing(run):
    before = files_of(run)
    server = served(run, read_only=True)
    for kind in ("extend", "taxonomy", "experiment", "cancel", "retry"):
        assert server.post(f"/api/jobs/{kind}?run=tiny", json={"id": "x"}).status_code == 403
    assert server.get("/api/frame?run=tiny&method=propagation").json["community"]
    assert files_of(run) == before and all_jobs() == []


def test_a_damaged_run_hides_no_other_and_on_loopback_the_host_is_checked(run):
    for name in ("a-broken", "b-newer"):
        shutil.copytree(run, run.with_name(name))
    (run.with_name("a-broken") / "manifest.json").write_text("{")
    (run.with_name("b-newer") / "manifest.json").write_text('{"format": 99}')
    os.truncate(run / "epochs" / "000002.npz", 500)
    with serving(run.parent) as server:
        url = server.url
        assert url.startswith("http://127.0.0.1:") and "token" not in url
        assert (fetch(url, "/").status, fetch(url, "/health").text) == (200, "OK")
        for path in ("/", "/api/outline", "/_dash-layout"):
            assert fetch(url, path, Host="rebound.example").status == 403
        assert fetch(url, "/assets/../pyproject.toml").status == 404

        assert "damaged" in answer(url, "/api/status")["notice"][1]
        assert "Upgrade" in answer(url, "/api/status?run=b-newer")["notice"][1]
        outline = answer(url, "/api/outline?run=tiny")
        server.send_signal(signal.SIGKILL)
    assert outline["series"][0]["epochs"] == [1, 3]
    assert served(run.parent).get("/api/outline?run=tiny").json == outline  # the killed server lost nothing


def test_a_taken_port_and_a_file_get_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(AtlasError, match="Cannot listen"):
        command("serve", tmp_path, "--port", taken.getsockname()[1])
    with pytest.raises(AtlasError, match="is not a folder"):
        command("serve", __file__)


@pytest.mark.slow
def test_a_folder_that_does_not_exist_yet_is_waited_for(analysed, tmp_path):
    with serving(tmp_path / "runs", "--url", "https://example.org/atlas") as server:
        url = "http://" + re.search(r"reaches it at (\S+);", server.said)[1]
        token = {"Authorization": "token " + server.url.partition("token=")[2]}
        assert "No runs" in json.loads(fetch(url, "/atlas/api/status", **token).text)["notice"][0]
        shutil.copytree(analysed, tmp_path / "runs" / "first")
        until(lambda: json.loads(fetch(url, "/atlas/api/status", **token).text)["runs"] == ["first"])


@pytest.mark.slow
def test_statistics_are_computed_for_the_frame_in_view_and_ctrl_c_ends_their_worker(run, own_home):
    diagnosed(run)  # or the page would queue a job, which outlives the server
    with serving(run) as server:
        news = until(lambda: answer(server.url, "/api/status?epoch=2&statistics=true")["statistics"])
        assert len(news["stability"]) == 10 and until(lambda: 19 in [process.nice() for process in workers(own_home)])
        assert (
            "larger than 10 MB"
            in answer(server.url, "/api/jobs/experiment?run=tiny", {"image": "A" * 14_000_000})["error"]
        )
        server.send_signal(signal.SIGINT)
        server.wait(30)
    until(lambda: not workers(own_home), statistics.LINGER_SECONDS)  # by themselves they would stay longer


@pytest.mark.slow
def test_findings_that_left_the_cache_are_computed_again(run):
    opened = ViewedRun(run)
    derived(["settled", opened.path, opened.revision, opened.detection], lambda: "yes")
    with serving(run, "--read-only") as server:
        assert answer(server.url, "/api/status")["findings"]
        until(lambda: not answer(server.url, "/api/status")["findings"], 60)


@pytest.mark.slow
@pytest.mark.parametrize("host", ["Colab", "JupyterHub"])
def test_show_goes_through_the_notebook_host_s_proxy_and_needs_the_token(host, analysed, monkeypatch):
    frames = []
    if host == "Colab":
        output = SimpleNamespace(serve_kernel_port_as_iframe=lambda port, path, height: frames.append(path))
        monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(output=output))
    else:
        monkeypatch.setenv("JUPYTERHUB_SERVICE_PREFIX", "/user/a%2Bb/")
        display = SimpleNamespace(display=frames.append, IFrame=lambda source, width, height: source)
        shell = SimpleNamespace(kernel=None)
        monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell, display=display))
    url = dashboard.show(analysed, 500)
    with dashboard._servers.pop(analysed).process as server:
        try:
            prefix = "/" if host == "Colab" else f"/user/a%2Bb/proxy/absolute/{urlsplit(url).port}/"
            assert frames[0].startswith(f"{prefix}?token=") and fetch(url, f"{prefix}api/outline").status == 403
            entering = fetch(url, frames[0])
            cookie = entering.getheader("Set-Cookie")
            assert entering.getheader("Location") == f"{prefix}?run=tiny" and f"Path={prefix[:-1] or '/'};" in cookie
            assert ("SameSite=None; Partitioned" in cookie) == (host == "Colab")
            assert "a_top" in fetch(url, f"{prefix}api/outline", Cookie=cookie.partition(";")[0]).text
        finally:
            server.terminate()
