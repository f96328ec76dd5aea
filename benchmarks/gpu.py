"""The CUDA tests, and the workload of the GRAPHIC paper's Table 1. It needs no dataset.

python benchmarks/gpu.py

The workload is a ResNet-50 on 60,000 images of 100 classes, at 15 checkpoints, in four layers and for both λ.
The images are generated, and the checkpoints come from a short training on some of them.
It needs none of the dashboard's packages, so `pip install --no-deps -e .` will do beside torch, the scientific
libraries, diskcache, platformdirs and pydantic.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from confusion_atlas.jobs import client, queue
from confusion_atlas.jobs.queue import Job
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import AnalysisSpec, Options, TrainingSpec
from measure import Result, report, timed

CLASSES, GROUP, SIDE, WAVES = 100, 5, 32, 24
NORMALISATION = {"mean": (0.5,), "std": (0.25,)}


def write_class(folder: Path, count: int, label: int) -> None:
    """Coloured waves at random places. Their strengths tell the class, and are alike within a group of classes."""
    shared, random = np.random.default_rng(0), np.random.default_rng([1, label])
    frequencies, colours = shared.uniform(0.2, 1.6, (2, 1, WAVES, 1)), shared.normal(size=(WAVES, 3))
    groups, own = shared.normal(size=(CLASSES // GROUP, WAVES)), shared.normal(size=(CLASSES, WAVES))
    strengths = np.exp(0.6 * groups[label // GROUP] + 0.25 * own[label] + 0.4 * random.normal(size=(count, WAVES)))
    down, across = np.cos(frequencies * np.arange(SIDE) + random.uniform(0, 2 * np.pi, (2, count, WAVES, 1)))
    images = np.einsum("nwy,nwx,nwc->nyxc", down, across, strengths[:, :, None] * colours)
    pixels = (128 + 12 * images + random.normal(0, 8, images.shape)).clip(0, 255).astype(np.uint8)
    for index, image in enumerate(pixels):
        file = folder / ("test" if index % 6 == 5 else "train") / f"class{label:02}" / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file)


def prepare(folder: Path, images: int, classes: int, checkpoints: int, width: int, device: str) -> Result:
    result: Result = {}
    with timed(result, "generating"), ProcessPoolExecutor() as pool:
        list(pool.map(partial(write_class, folder / "images", images // classes), range(classes)))
    os.environ["CONFUSION_ATLAS_HOME"] = str(folder / "home-training")
    training = TrainingSpec(
        out=folder / "checkpoints",
        data=str(folder / "images"),
        network="resnet50",
        width=width,
        recipe="adamw",
        epochs=checkpoints,
        options=Options(device=device, max_samples=images // 6),
    )
    with timed(result, "training"):
        client.wait(client.submit(training))
    return result


def analysis(folder: Path, classes: int, width: int, device: str, precision: str) -> AnalysisSpec:
    return AnalysisSpec(
        out=folder / precision,
        model="confusion_atlas.training.networks:resnet50",
        model_args={"classes": classes, "width": width},
        checkpoints=folder / "checkpoints",
        data=str(folder / "images"),
        options=Options(device=device, precision=precision, **NORMALISATION),
    )


def workload(spec: AnalysisSpec) -> Result:
    """All that a user waits for: from submitting the job, with no worker and no decoded image, until it is done."""
    os.environ["CONFUSION_ATLAS_HOME"] = str(spec.out.with_name(f"home-{spec.out.name}"))
    result: Result = {}
    start = time.perf_counter()

    def watch(job: Job) -> None:
        if job.piece is not None:
            result.setdefault("before the first checkpoint", time.perf_counter() - start)

    with timed(result):
        job = client.wait(client.submit(spec), watch)
    for following in queue.all_jobs():  # the audit would run beside the next timing
        queue.cancel(following.id)
    run = RunFolder(spec.out)
    precisions = [header.checkpoint.precision for header in run.headers.values()]
    last = [run.frame(run.find(layer=layer, lam=1.0)).predicted for layer in run.layers]
    return {
        **result,
        "checkpoints": len(precisions),
        **{f"in {precision}": count for precision, count in Counter(precisions).items()},
        "frames": len(run.records),
        "not converged": sum(not record.probe.converged for record in run.records.values() if record.probe),
        "accuracy by layer": [float(np.mean(predicted == run.true_labels("val"))) for predicted in last],
        "problems": job.problems or "none",
    }


def differences(first: RunFolder, second: RunFolder) -> Result:
    equal, gaps, true = [], [], first.true_labels("val")
    for key in (key for key in first.records if key.split == "val"):
        ours, theirs = first.frame(key).predicted, second.frame(key).predicted
        equal.append(float(np.mean(ours == theirs)))
        gaps.append(float(abs(np.mean(ours == true) - np.mean(theirs == true))))
    return {"equal predictions": float(np.mean(equal)), "at least": min(equal), "largest gap in accuracy": max(gaps)}


def passes_tests() -> bool:
    """Whether the CUDA tests pass. Without a GPU, those that need one are skipped."""
    command = [sys.executable, "-m", "pytest", "-q", "-m", "", "tests/test_cuda.py"]
    return subprocess.run(command, cwd=Path(__file__).parent.parent).returncode == 0


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=60_000)
    parser.add_argument("--checkpoints", type=int, default=15)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--skip", nargs="*", default=[], choices=["tests", "float32"])
    parser.add_argument("--classes", type=int, default=CLASSES, help=f"at most {CLASSES}")
    given = parser.parse_args(arguments)
    if given.device != "cpu":
        import torch

        if not torch.cuda.is_available():
            sys.exit("torch sees no GPU. To try the script without one: --device cpu --images 1200 --width 4")
        report("machine", {"GPU": torch.cuda.get_device_name(), "cores": os.cpu_count(), "torch": torch.__version__})

    total: Result = {}
    with timed(total), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        tests_failed = "tests" not in given.skip and not passes_tests()
        folder, runs = Path(name), {}
        preparation = prepare(folder, given.images, given.classes, given.checkpoints, given.width, given.device)
        report("preparation, seconds", preparation)
        for precision in ("auto", "float32"):
            if precision not in given.skip:
                runs[precision] = workload(analysis(folder, given.classes, given.width, given.device, precision))
                report(f"precision {precision}", runs[precision])
        if "float32" in runs:
            gain = {"times as fast": runs["float32"]["seconds"] / runs["auto"]["seconds"]}
            report("auto against float32", gain | differences(*(RunFolder(folder / run) for run in runs)))
    report("in all", total)
    if tests_failed:
        sys.exit("Some CUDA tests failed, as shown above. Do not quote these times before that is understood.")


if __name__ == "__main__":
    main(sys.argv[1:])
