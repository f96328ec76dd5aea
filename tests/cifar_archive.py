"""An archive in CIFAR-100's official format, served on loopback, and torchvision pointed at it."""

import hashlib
import io
import pickle
import tarfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.folder import RunFolder

RUN = RunFolder(bundled("runs", "cifar100-convnet"))
CLASSES = [RUN.classes.index(name) for name in ("maple_tree", "oak_tree")]

SITECUSTOMIZE = """
import sys

if "confusion_atlas.jobs.task" in sys.orig_argv:
    from torchvision.datasets import CIFAR100

    for name, value in {!r}.items():
        setattr(CIFAR100, name, value)
"""


def colour(file_name):
    """Each image is of one colour, which tells it from the others."""
    return np.frombuffer(hashlib.sha256(file_name.encode()).digest()[:3], np.uint8)


def archive():
    """The bundled run's maples and oaks in another order, and the checksums that torchvision holds them to."""
    files = {"meta": {"fine_label_names": RUN.classes, "coarse_label_names": ["trees"]}}
    for name, split in (("train", "train"), ("test", "val")):
        samples = RUN.samples(split).to_pandas().query("true in @CLASSES").sample(frac=1, random_state=0)
        names = [id_.rpartition("/")[2] for id_ in samples["id"]]
        files[name] = {
            "filenames": names,
            "fine_labels": samples["true"].tolist(),
            "coarse_labels": [0] * len(names),
            "data": np.stack([colour(each).repeat(1024) for each in names]),
        }
    packed, sums = io.BytesIO(), {}
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as tar:
        for name, fields in files.items():
            content, member = pickle.dumps(fields, 2), tarfile.TarInfo(f"cifar-100-python/{name}")
            member.size, sums[name] = len(content), hashlib.md5(content).hexdigest()
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue(), {
        "tgz_md5": hashlib.md5(packed.getvalue()).hexdigest(),
        "train_list": [["train", sums["train"]]],
        "test_list": [["test", sums["test"]]],
        "meta": {"filename": "meta", "key": "fine_label_names", "md5": sums["meta"]},
    }


@contextmanager
def mirror():
    """It refuses connections until ``connect``, and holds back the archive's end until ``release`` is set.

    ``fields`` are the attributes of torchvision's ``CIFAR100`` that lead to it.
    """
    content, fields = archive()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with suppress(ConnectionError):  # torchvision first looks for redirects, and hangs up
                self.wfile.write(content[:-1000])
                if server.release.wait(120) and not server.breaks_off:
                    self.wfile.write(content[-1000:])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05], daemon=True)
        server.server_bind()
        server.connect = lambda: (server.server_activate(), thread.start())
        server.release, server.breaks_off = threading.Event(), False
        server.fields = {**fields, "url": f"http://127.0.0.1:{server.server_port}/cifar-100-python.tar.gz"}
        try:
            yield server
        finally:
            server.release.set()
            if thread.is_alive():
                server.shutdown()
