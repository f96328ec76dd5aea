"""The audit's cost on 5,000, 50,000 and 500,000 samples of 100 classes, beside one checkpoint's analysis of 50,000.

python benchmarks/audit_scale.py MODEL_SPEC CHECKPOINT CIFAR100 WORK

The audited runs are made of that checkpoint's: they repeat it as three epochs, the most whose features are kept, and
thin or repeat its samples. Each copy gets noise of half the features' spread. Times are CPU seconds on one thread.
"""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from confusion_atlas.audit.compute import audit_run
from confusion_atlas.runs.features import read_compact_features
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas.values.features import CompactFeatures
from confusion_atlas.values.frames import OUTPUT, Confusions
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, Options
from measure import Result, apart, report

TENTHS = (1, 10, 100)
EPOCHS = (2, 4, 8)
TRAINING_SAMPLES = 40_000


class Stopwatch(Reporter):
    """Times each checkpoint, without the decoding of the images that comes once before them."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def begin(self, piece: str | None) -> bool:
        if piece is None:
            self.seconds.append(time.process_time() - self.start)
        self.start = time.process_time()
        return True


def analysed(model: str, checkpoints: Path, data: str, out: Path) -> Result:
    import torch

    from confusion_atlas.pipeline.commands import run_analysis

    torch.set_num_threads(1)
    threadpool_limits(1)
    options, stopwatch = Options(max_samples=TRAINING_SAMPLES, device="cpu"), Stopwatch()
    run_analysis(AnalysisSpec(out=out, model=model, checkpoints=checkpoints, data=data, options=options), stopwatch)
    return {"seconds": float(np.mean(stopwatch.seconds))}


def resized(small: Path, out: Path, tenths: int) -> Path:
    run, random = RunFolder(small), np.random.default_rng(0)
    ((source, header),) = run.headers.items()
    writer = RunWriter(out, run.manifest)
    step, times = max(10 // tenths, 1), max(tenths // 10, 1)
    rows = {split: np.tile(np.arange(0, len(run.true_labels(split)), step), times) for split in run.listed_splits}
    for split, own in rows.items():
        writer.add_samples({split: run.samples(split).take(own)})

    def jittered(codes: np.ndarray) -> np.ndarray:
        spread = codes.std(0, dtype=np.float32) / 2
        copies = (codes + spread * random.standard_normal(codes.shape, np.float32) for _ in range(times))
        return np.concatenate([copy.round().clip(-127, 127).astype(np.int8) for copy in copies])

    for epoch in EPOCHS:
        frames = []
        for key in (key for key in (*run.records, *run.fitting_records) if key[:2] == (source, OUTPUT)):
            frame, own = run.frame(key), rows[key.split]
            cells = Confusions.of(len(run.classes), frame.true[own], frame.predicted[own])
            taken = {"predicted": frame.predicted[own], "confidence": frame.confidence[own]}
            frames.append(
                replace(
                    frame, key=key._replace(epoch=epoch), confusions=cells, scores=run.scores(key).take(own), **taken
                )
            )
        writer.add_epoch(epoch, frames, header.checkpoint)
    for epoch in EPOCHS:
        layers = {
            layer: CompactFeatures({split: jittered(codes[::step]) for split, codes in kept.codes.items()}, kept.scale)
            for layer, kept in read_compact_features(run.epoch_file(source, "features")).items()
        }
        writer.add_features(epoch, header.checkpoint, layers)
    assert list(RunFolder(out).feature_layers) == list(EPOCHS)
    return out


def audited(path: Path) -> Result:
    threadpool_limits(1)
    start = time.process_time()
    audit = audit_run(RunFolder(path), Reporter())
    return {"samples": len(audit.p_wrong), "judged": int(audit.judged.sum()), "seconds": time.process_time() - start}


if __name__ == "__main__":
    model, checkpoints, data, work = sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    shutil.rmtree(work := work / "scale", ignore_errors=True)
    checkpoint = apart("One checkpoint", analysed, model, checkpoints, data, work / "source")["seconds"]
    seconds = []
    for tenths in TENTHS:
        seconds.append(apart("The audit", audited, resized(work / "source", work / str(tenths), tenths))["seconds"])
        growth = {"over a tenth of the samples": seconds[-1] / seconds[-2]} if len(seconds) > 1 else {}
        report("Ratios", {"over the checkpoint": seconds[-1] / checkpoint, **growth})
