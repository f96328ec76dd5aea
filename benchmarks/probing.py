"""What probing one checkpoint costs, beside the bare forward pass, scikit-learn and the paper's recipe.

python benchmarks/probing.py --model net.py:Net --checkpoints epoch_12.pth --data cifar100/
python benchmarks/probing.py --device cuda      # the paper's ResNet-50 on bundled images; needs no dataset
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import contenders
from confusion_atlas.jobs.worker import KEEPING_FREED_MEMORY
from confusion_atlas.values.specs import AnalysisSpec, options_of
from measure import apart, report

PARTS = ("default", "scaling", "careful", "paper")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="confusion_atlas.training.networks:resnet50")
    parser.add_argument("--checkpoints", type=Path)
    parser.add_argument("--data", default="fashion-mnist-demo")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--max-samples", type=int)
    for name in ("--mean", "--std"):
        parser.add_argument(name, type=lambda text: text.split(","))
    parser.add_argument("--paper-samples", type=int, default=500, help="of each split, for the paper's recipe")
    parser.add_argument("--paper-seconds", type=float, default=float("inf"), help="stop the paper's recipe then")
    parser.add_argument("--skip", nargs="*", default=[], choices=["bare", *PARTS])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--bare-share", type=float, default=0.1, help="of the batches, in each timing of the bare pass")
    parser.add_argument("--within", action="store_true", help="time the bare batches between the checkpoint's own")
    parser.add_argument(
        "--processor-time", action="store_true", help="in those turns, for one thread on a busy machine"
    )
    given = parser.parse_args()
    os.environ.update(KEEPING_FREED_MEMORY)  # as in a job, and for the bare pass too

    def spec(precision: str = "float32", samples: int | None = given.max_samples) -> AnalysisSpec:
        options = {"mean": given.mean, "std": given.std, "device": given.device, "image_size": 32, "thumbnails_mb": 0}
        return AnalysisSpec(
            out=Path(),
            model=given.model,
            model_args={"classes": 10} if given.data == parser.get_default("data") else {},
            checkpoints=given.checkpoints,
            data=given.data,
            options=options_of({**options, "precision": precision, "max_samples": samples}),
        )

    ratios = {}
    if "bare" not in given.skip:
        clock = time.process_time if given.processor_time else time.perf_counter
        turns = apart("in turns", contenders.in_turns, spec(), given.turns, given.bare_share, given.within, clock)
        ratios["product / bare"] = turns["median ratio"]
        if "default" not in given.skip:
            default = apart("product, default precision", contenders.product, spec("auto"))
            ratios["default precision / bare"] = default["seconds"] / statistics.median(turns["bare"])
    if "scaling" not in given.skip:
        few, many = (apart(f"product, {size} a split", contenders.product, spec(samples=size)) for size in (500, 5000))
        ratios["ten times the samples"] = many["seconds"] / few["seconds"]
    if "careful" not in given.skip:
        careful = apart("scikit-learn", contenders.careful, spec())
        ratios["scikit-learn's fitting / ours"] = careful["scikit-learn's fitting"] / careful["our fitting"]
    if "paper" not in given.skip:
        subset = spec(samples=given.paper_samples)
        ours = apart("product, subset", contenders.product, subset)
        theirs = apart("paper's recipe, subset", contenders.paper, subset, given.paper_seconds)
        ratios["paper's recipe / product" + ", at least" * (not theirs["finished"])] = (
            theirs["seconds"] / ours["seconds"]
        )
    report("ratios", ratios)


if __name__ == "__main__":
    main()
