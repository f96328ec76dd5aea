"""The Recorder's share of a training's time under `overhead`, and how its communities agree with a full analysis.

python benchmarks/recording.py images --model net.py:Net --data cifar100/ --checkpoint epoch_12.pth
python benchmarks/recording.py text --model sentence-transformers/all-MiniLM-L6-v2 --data banking77/

With --out, the training and the full analysis can be run apart, by --only. With --batches, each epoch trains only on
so many, and the clock is put forward by the time that the others would take. The Recorder's own work is always real.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch
from torch.utils.data import DataLoader

from confusion_atlas import Recorder
from confusion_atlas.graphs.metrics import agreement
from confusion_atlas.models.factories import build_model
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas.views.viewed_run import ViewedRun
from measure import Result, report, timed

CIFAR100 = (0.5071, 0.4867, 0.4408), (0.2675, 0.2565, 0.2761)


def images(given: argparse.Namespace) -> tuple:
    from torchvision import datasets, transforms

    model = build_model(given.model, {}, False, None).module
    if given.checkpoint:
        model.load_state_dict(torch.load(given.checkpoint, weights_only=True))
    steps = transforms.Compose([transforms.ToTensor(), transforms.Normalize(*CIFAR100)])
    train, val = (datasets.ImageFolder(given.data / split, steps) for split in ("train", "test"))
    optimiser = torch.optim.SGD(model.parameters(), 0.002, 0.9)
    return (
        model,
        optimiser,
        train,
        val,
        None,
        lambda batch: torch.nn.functional.cross_entropy(model(batch[0]), batch[1]),
    )


def text(given: argparse.Namespace) -> tuple:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, DataCollatorWithPadding

    tables = [pd.read_csv(given.data / f"{split}.csv") for split in ("train", "test")]
    classes, tokenizer = sorted(set(tables[0].iloc[:, 1])), AutoTokenizer.from_pretrained(given.model)
    shape = {"num_labels": len(classes)} | ({"num_hidden_layers": given.blocks} if given.blocks else {})
    model = AutoModelForSequenceClassification.from_pretrained(given.model, **shape).train()
    train, val = (
        [{**tokenizer(said, truncation=True, max_length=32), "label": classes.index(name)} for said, name in rows]
        for rows in (table.iloc[:, :2].to_numpy() for table in tables)
    )
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)
    return model, optimiser, train, val, DataCollatorWithPadding(tokenizer), lambda batch: model(**batch).loss


def agreements(budgeted: ViewedRun, full: ViewedRun) -> Result:
    """Of the last epoch's validation frames: the adjusted mutual information of the two runs' communities."""
    keys = sorted((key for key in full.records if key.split == "val"), key=lambda key: key.layer == OUTPUT)
    found = [agreement(*(run.views[key].community for run in (budgeted, full))) for key in keys]
    accuracies = [run.views.metrics(keys[-1])["accuracy"] for run in (budgeted, full)]
    probes = [statistics.median(found[:-1]), min(found[:-1]), max(found[:-1])]
    return {
        "output": found[-1],
        "probes: median, least, most": probes,
        "accuracy, budgeted and full": accuracies,
    }


def trained(given: argparse.Namespace, model: torch.nn.Module, loaders: list, step: Callable, out: Path) -> Result:
    result, skipped, start = {"recorded": [], "calls": [], "share after each call": []}, 0.0, time.perf_counter()

    def clock() -> float:
        return time.perf_counter() - start + skipped

    with patch("confusion_atlas.pipeline.allowance.perf_counter", clock):
        with timed(result, "building"):
            record = Recorder(model, *loaders, out=out, overhead=given.overhead)
        for epoch in range(1, given.epochs + 1):
            times = [clock()]
            for batch in itertools.islice(loaders[0], given.batches):
                step(batch)
                times.append(clock())
            each = statistics.median(later - earlier for earlier, later in itertools.pairwise(times))
            skipped += each * (len(loaders[0]) + 1 - len(times))
            with timed(once := {}):
                result["recorded"] += [epoch] * record(epoch, force=epoch == given.epochs)
            result["calls"].append(once["seconds"])
            result["share after each call"].append((result["building"] + sum(result["calls"])) / clock())
    return {**result, "an epoch": (clock() - sum(result["calls"])) / given.epochs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["images", "text"])
    parser.add_argument("--model", required=True)
    for name in ("--data", "--checkpoint", "--out"):
        parser.add_argument(name, type=Path, required=name == "--data")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batches", type=int, help="of each epoch that are really run")
    parser.add_argument("--blocks", type=int, help="keep only the first so many of a text model")
    parser.add_argument("--overhead", type=float, default=0.1)
    parser.add_argument("--only", choices=["training", "full"])
    given = parser.parse_args()
    torch.manual_seed(0)
    model, optimiser, train, val, collate, loss_of = (images if given.kind == "images" else text)(given)
    loaders = [DataLoader(own, 64, shuffle=own is train, collate_fn=collate) for own in (train, val)]

    def step(batch: object) -> None:
        optimiser.zero_grad()
        loss_of(batch).backward()
        optimiser.step()

    with tempfile.TemporaryDirectory() as scratch:
        out = given.out or Path(scratch)
        if given.only != "full":
            report("within the budget", trained(given, model, loaders, step, out / "budgeted"))
            torch.save(model.state_dict(), out / "last.pth")
        if given.only != "training":
            model.load_state_dict(torch.load(out / "last.pth", weights_only=True))
            with timed(once := {}):
                data, options = loaders, {"thumbnails_mb": 0, "keep_features": False}
                if given.kind == "images":  # the same images, through the cache
                    data, options = [given.data], {**options, "mean": CIFAR100[0], "std": CIFAR100[1]}
                Recorder(model, *data, out=out / "full", **options)(given.epochs)
            report(
                "against a full analysis", {**once, **agreements(ViewedRun(out / "budgeted"), ViewedRun(out / "full"))}
            )


if __name__ == "__main__":
    main()
