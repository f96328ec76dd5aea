"""Models that go wrong inside the worker's process."""

import errno
import os
import signal
import time
from pathlib import Path

from tiny_net import Tiny


class Stalling(Tiny):
    """While the file ``flag`` exists, it gets no further than one epoch of the run beside that file."""

    def __init__(self, flag):
        super().__init__()
        self.flag = Path(flag)

    def forward(self, images):
        while self.flag.exists() and any(self.flag.with_name("run").glob("epochs/*.npz")):
            time.sleep(0.05)
        return super().forward(images)


class Fragile(Tiny):
    """A checkpoint whose first bias is 111 makes it raise, and one with 222 kills its process."""

    def forward(self, images):
        if self.head.bias[0] == 111:
            raise ValueError("marked")
        if self.head.bias[0] == 222:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(images)


def on_a_small_disk(flag):
    """While the file ``flag`` exists, the run's disk is full from the moment that it holds one epoch."""
    sync, run = os.fsync, Path(flag).with_name("run")

    def fsync(descriptor):
        if Path(flag).exists() and any(run.glob("views/*.npz")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    os.fsync = fsync
    return Tiny()


class StuckOnNode(Tiny):
    """On that node of a Ray cluster it creates the file ``flag``, and never returns."""

    def __init__(self, node, flag):
        super().__init__()
        self.node, self.flag = node, flag

    def forward(self, images):
        import ray

        if ray.is_initialized() and ray.get_runtime_context().get_node_id() == self.node:
            Path(self.flag).touch()
            time.sleep(600)
        return super().forward(images)


def giving_secrets_away():
    print(os.environ["API_TOKEN"])
    raise ValueError(f"variant {os.getenv('VARIANT')} at {os.environ['API_TOKEN']}, {os.environ['DATABASE']}")
