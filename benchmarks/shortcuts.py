"""What each shortcut saves, by leaving it out. The times are the processor's, as medians of interleaved turns.

python benchmarks/shortcuts.py --model net.py:Net --checkpoints epoch_12.pth --data cifar100/ --batches 4
"""

import argparse
import copy
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import torch

from confusion_atlas.pipeline.measurer import Measurer
from confusion_atlas.probing import solver, tuning
from confusion_atlas.probing.capture import evaluating
from confusion_atlas.values.specs import AnalysisSpec, options_of
from contenders import subject_of
from measure import report


def in_turns(contenders: dict[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """Each one's median ratio of time to the first's, after a turn that warms them up."""
    seconds = {name: [] for name in contenders}
    for _ in range(turns + 1):
        for name, work in contenders.items():
            start = time.process_time()
            work()
            seconds[name].append(time.process_time() - start)
    first = next(iter(seconds.values()))
    ratios = {name: [ours / theirs for ours, theirs in zip(each, first, strict=True)] for name, each in seconds.items()}
    return {"seconds": statistics.median(first[1:])} | {name: statistics.median(ratios[name][1:]) for name in ratios}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="confusion_atlas.training.networks:resnet50")
    parser.add_argument("--checkpoints", type=Path)
    parser.add_argument("--data", required=True)
    parser.add_argument("--batches", type=int, default=1)
    parser.add_argument("--turns", type=int, default=5)
    given = parser.parse_args()
    options = options_of({"device": "cpu", "precision": "float32", "max_samples": 500})
    spec = AnalysisSpec(out=Path(), model=given.model, checkpoints=given.checkpoints, data=given.data, options=options)
    subject = subject_of(spec)
    measurer = Measurer(subject)
    batches = list(itertools.islice(subject.data.train.batches(measurer.batch_size, subject.device), given.batches))
    bare = copy.deepcopy(subject.model.module).to(memory_format=torch.channels_last).eval()
    bare_batches = torch.cat(batches).contiguous(memory_format=torch.channels_last).split(64)

    with evaluating(subject.model.module):
        captures = {"with folding": measurer._capture(measurer.layers)}
        with patch.object(tuning, "folded", lambda model, *_: model):
            captures["without"] = measurer._capture(measurer.layers)
        passes = {name: lambda capture=capture: list(map(capture, batches)) for name, capture in captures.items()}
        passes["bare"] = lambda: list(map(bare, bare_batches))
        report(f"a pass over {sum(map(len, batches))} images", in_turns(passes, given.turns))

    features = torch.randn(20_000, measurer.layers[-1].features)
    labels = torch.randint(len(subject.targets.classes), [len(features)])

    def probe() -> None:
        solver.Solver(features, labels, solver.choose_penalty(*features.shape)).fit(1, None, int(labels.max()) + 1)

    def probe_with_mkl() -> None:
        with patch.object(solver, "inner_products", lambda left, right: left @ right.T):
            probe()

    report("a probe of random features", in_turns({"with oneDNN": probe, "without": probe_with_mkl}, given.turns))


if __name__ == "__main__":
    main()
