"""How busy `analyze` keeps a device, shown on a stand-in that sleeps: python benchmarks/overlap.py cifar100/

The workload has the sizes of the GRAPHIC paper's Table 1. The stand-in takes 5 s for a checkpoint's pass, and 1 s for
its probes, correlations and stored features. The host really reads a ResNet-50's weights and the cached images, and
stores 18 frames with their graphs. It launches no kernels and makes no trial passes, so this says nothing of a GPU.
"""

import argparse
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from confusion_atlas.datasets.images import ImageSamples
from confusion_atlas.pipeline import checkpoint_analysis, measurer
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.pipeline.probes import Fitter
from confusion_atlas.probing.capture import Capture
from confusion_atlas.probing.coactivation import Coactivation
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.training.networks import resnet50
from confusion_atlas.values.features import CompactFeatures
from confusion_atlas.values.frames import Confusions, Frame, FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, Options
from measure import report

PASS_SECONDS = 5.0
PROBE_SECONDS = 1.0
LAYERS = {"layer1": 256, "layer2": 512, "layer3": 1024, "layer4": 2048}
CLASSES = 100
SAMPLES = 60_000


class StandIn:
    """Works through what it is given in order while the host goes on, as a GPU does. ``busy`` has each sleep."""

    def __init__(self) -> None:
        self.busy: list[tuple[float, float]] = []
        self.checkpoint_ends: list[float] = []
        self._queue = ThreadPoolExecutor(1)
        self._random = np.random.default_rng(0)
        self._logits = torch.randn(2048, CLASSES)
        neurons = sum(LAYERS.values()) + CLASSES
        levels = self._random.integers(0, 60, neurons * (neurons - 1) // 2, np.uint8)
        self._coactivation = Coactivation(LAYERS | {"output": CLASSES}, levels * (levels > 25))
        self._codes = self._random.integers(-127, 128, (SAMPLES, 256), np.int8)

    def launch(self, seconds: float) -> Future[None]:
        def sleep() -> None:
            start = time.perf_counter()
            time.sleep(seconds)
            self.busy.append((start, seconds))

        return self._queue.submit(sleep)

    def forward(self, capture: Capture, inputs: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        self.launch(PASS_SECONDS * len(inputs) / SAMPLES)
        return self._logits[: len(inputs)], [torch.zeros(len(inputs), 1) for _ in capture.layers]

    def correlate(self) -> Coactivation:
        self.launch(0).result()
        return self._coactivation

    def frames(self, fitter: Fitter, layer: str, wanted: list[tuple[float, int]]) -> list[Frame]:
        """Probes that are right for half of the samples, with a third of their errors in a group of five classes."""
        self.launch(PROBE_SECONDS / len(LAYERS)).result()
        frames = []
        for lam, seed in wanted:
            for split, rows in fitter.targets.splits.items():
                true = fitter.targets.labels[rows]
                other = self._random.integers(0, CLASSES, len(true))
                draw = self._random.random(len(true))
                predicted = np.select([draw < 1 / 2, draw < 2 / 3], [true, true // 5 * 5 + other % 5], other)
                key = FrameKey(fitter.epoch, layer, lam, split, seed)
                frames.append(Frame(key, Confusions.of(CLASSES, true, predicted), predicted, draw))
        return frames

    def compact(self, features: torch.Tensor, splits: dict[str, slice], width: int, _: object) -> CompactFeatures:
        return CompactFeatures({split: self._codes[rows, :width] for split, rows in splits.items()}, np.ones(width))


class Clock(Reporter):
    """Notes when the device has finished each checkpoint."""

    def __init__(self, device: StandIn) -> None:
        self.device = device

    def begin(self, piece: str | None) -> bool:
        if piece is None:
            self.device.checkpoint_ends.append(sum(self.device.busy[-1]))
        return True

    def problem(self, text: str) -> None:
        pass  # that the accuracy is chance's


def busy_share(spec: AnalysisSpec, overlaps: bool) -> dict[str, float]:
    device = StandIn()
    store = measurer.FeatureStore
    stand_ins = [
        patch.object(checkpoint_analysis, "gains_from_overlap", lambda *_: overlaps),
        patch.object(measurer, "tuned", lambda capture, *_: capture),
        patch.object(measurer, "FeatureStore", lambda rows, width, *others: store(rows, 1, *others)),
        patch.object(measurer, "compact", device.compact),
        patch.object(measurer.Measurer, "_coactivation", lambda *_: device.correlate()),
        patch.object(Capture, "_in_one_pass", lambda capture, inputs: device.forward(capture, inputs)),
        patch.object(Fitter, "frames", lambda fitter, layer, _, __, wanted, *___: device.frames(fitter, layer, wanted)),
        patch.object(
            ImageSamples, "normalised", lambda _, pixels, __: torch.from_numpy(pixels).permute(0, 3, 1, 2) / 1
        ),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(stand_in)
        run_analysis(spec, Clock(device))
    first_end = device.checkpoint_ends[0]
    seconds = time.perf_counter() - first_end
    busy = sum(length for start, length in device.busy if start >= first_end)
    return {"frames": len(RunFolder(spec.out).records), "seconds after the first": seconds, "busy": busy / seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a folder with CIFAR-100's 60,000 images")
    parser.add_argument("--checkpoints", type=int, default=15)
    parser.add_argument("--in-turn", action="store_true", help="read and store between the passes, as on a CPU")
    given = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        state = resnet50().state_dict()
        for epoch in range(given.checkpoints):
            state["fc.bias"] += 1
            torch.save(state, Path(scratch, f"epoch_{epoch}.pth"))
        options = Options(
            device="cpu", layers=tuple(LAYERS), batch_size=512, mean=(0,), std=(1,), setup_check=False, thumbnails_mb=0
        )
        model = "confusion_atlas.training.networks:resnet50"
        out = Path(scratch, "run")
        spec = AnalysisSpec(out=out, model=model, checkpoints=Path(scratch), data=given.data, options=options)
        report("in turn" if given.in_turn else "overlapping", busy_share(spec, overlaps=not given.in_turn))


if __name__ == "__main__":
    main()
