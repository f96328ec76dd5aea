"""How often the set-up check catches a mistake, how often it stops a right set-up, and what it costs.

    python benchmarks/setup_check.py smallnet --model-folder MODELS/smallnet --data cifar100
    python benchmarks/setup_check.py reference --data cifar10 --scratch SCRATCH convnet resnet10 vgg16 vit effvit
    python benchmarks/setup_check.py pretrained --data tiny-imagenet-200 --held-out 300 resnet18.a1_in1k
    python benchmarks/setup_check.py early --data cifar10 --held-out 400 --training 400 --seed 1000 --draws 2

Each model is checked with its right set-up on several draws of samples, and with each mistake on one. What a mistake
costs is measured on all the held-out samples in use. Answers are remembered by input, so that only the first check of
a model takes its true time; that is the one whose cost is reported.
"""

import argparse
import hashlib
import itertools
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from confusion_atlas.datasets.catalogue import Catalogue
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.splits import at_most
from confusion_atlas.models.factories import Model, build_model
from confusion_atlas.pipeline import subject
from confusion_atlas.pipeline.setup_check import Verdict, WrongOrder, check_setup
from confusion_atlas.pipeline.setup_trials import Trials
from confusion_atlas.probing.capture import evaluating
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import Options, TrainingSpec

COSTLY = 0.1
SMALLNET = {"mean": (0.5071, 0.4867, 0.4408), "std": (0.2675, 0.2565, 0.2761)}
NORMALISATIONS = {
    "none": {"mean": (0,), "std": (1,)},
    "0.5": {"mean": (0.5,), "std": (0.5,)},
    "0 to 255": {"mean": (0,), "std": (1 / 255,)},
    "ImageNet's": {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
}


EARLY_STEPS = (0, 1, 2, 3, 6, 10, 20)
SMALL_NETWORKS = ("perceptron", "convolutions", "convolutions with batch norm")


def small_network(name: str, channels: int, side: int, class_count: int) -> nn.Module:
    if name == "perceptron":
        return nn.Sequential(nn.Flatten(), nn.Linear(channels * side**2, 32), nn.ReLU(), nn.Linear(32, class_count))
    norm = nn.BatchNorm2d if "batch norm" in name else nn.Identity
    stages = [nn.Conv2d(channels, 12, 3, 2), norm(12), nn.ReLU(), nn.Conv2d(12, 24, 3, 2), norm(24), nn.ReLU()]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, class_count))


def remember_answers(module: torch.nn.Module) -> None:
    """Make the module run each image once. Passes with a hook on any part of it are left alone."""
    forward = module.forward
    answers: dict[bytes, torch.Tensor] = {}

    def remembering(images: torch.Tensor) -> torch.Tensor:
        if any(part._forward_hooks or part._forward_pre_hooks for part in module.modules()):
            return forward(images)
        keys = [hashlib.sha1(image.contiguous().numpy()).digest() for image in images]
        new = [row for row, key in enumerate(keys) if key not in answers]
        if new:
            answers.update(zip([keys[row] for row in new], forward(images[new]), strict=True))
        return torch.stack([answers[key] for key in keys])

    module.forward = remembering


def class_orders(classes: list[str], seed: int) -> dict[str, dict]:
    random = np.random.default_rng(seed)
    partly = np.arange(len(classes))
    moved = random.choice(len(classes), max(len(classes) * 3 // 10, 2), replace=False)
    partly[moved] = np.roll(moved, 1)
    orders = {
        "shuffled classes": random.permutation(len(classes)),
        "numbers in text order": sorted(range(len(classes)), key=str),
        "30% of the classes moved": partly,
    }
    return {name: {"classes": tuple(classes[index] for index in order)} for name, order in orders.items()}


class Bench:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given
        self.tally: Counter[str] = Counter()
        whole = find_images(given.data)
        self.job_samples = len(whole.train.ids) + len(whole.val.ids)
        held_out = np.random.default_rng(given.seed).choice(len(whole.val.ids), given.held_out, replace=False)
        training = at_most(whole.train.labels, given.training)
        self.catalogue = replace(whole, train=whole.train.take(training), val=whole.val.take(np.sort(held_out)))
        subject.list_images = self._listed  # a part of the dataset stands for the whole, which is not listed again

    def _listed(self, model: Model, data: object, options: Options) -> Catalogue:
        return self.catalogue.reordered(list(options.classes)) if options.classes else self.catalogue

    def _subject(self, model: Model, options: dict) -> subject.Subject:
        return subject.prepare(model, self.given.data, None, Options(device="cpu", **options), Reporter())

    def _check(self, prepared: subject.Subject, seed: int) -> Verdict:
        """As for a job of one checkpoint on the whole dataset."""
        used = len(self.catalogue.train.ids) + len(self.catalogue.val.ids)
        return check_setup(prepared, round(self.job_samples / used), seed)

    def try_model(self, name: str, model: Model, right: dict, mistakes: dict[str, dict]) -> None:
        prepared = self._subject(model, right)
        sample_seconds = _seconds_per_sample(prepared)
        remember_answers(model.module)
        start = time.perf_counter()
        verdicts = [self._check(prepared, self.given.seed)]
        seconds = time.perf_counter() - start
        verdicts += [self._check(prepared, self.given.seed + draw) for draw in range(1, self.given.draws)]
        stops = [_finding(verdict) for verdict in verdicts if verdict.mistake]
        self.tally.update({"right set-ups": len(verdicts), "right set-ups stopped": len(stops)})
        accuracy = _accuracy(prepared) if mistakes else verdicts[0].accuracy
        print(
            f"{name}: {accuracy:.1%}; stopped {len(stops)} of {len(verdicts)} {stops or ''}; {seconds:.1f} s, which is "
            f"{seconds / sample_seconds / self.job_samples:.1%} of one plain forward pass over the dataset",
            flush=True,
        )
        if accuracy < COSTLY + 1 / len(self.catalogue.classes):
            return
        for draw, (mistake, options) in enumerate(mistakes.items()):
            prepared = self._subject(model, right | options)
            verdict = self._check(prepared, self.given.seed + draw)
            cost = accuracy - _accuracy(prepared)
            kind = "costly mistakes" if cost >= COSTLY else "lesser mistakes"
            self.tally.update({kind: 1, f"{kind} caught": int(verdict.mistake is not None)})
            print(
                f"    {mistake}: costs {100 * cost:.0f} points; {_finding(verdict, self.catalogue.classes)}", flush=True
            )

    def try_first_steps(self, network: str, seed: int) -> None:
        """Train the network with Adam, at a high rate for an even seed, and check it after each of the first steps."""
        torch.manual_seed(seed)
        images = prepare_images(self.catalogue, Preprocessing()).train.preprocessing
        module = small_network(network, images.channels, images.size[0], len(self.catalogue.classes))
        prepared = self._subject(Model(module), {"layers": ("1",)})
        train = prepared.data.train
        optimiser = torch.optim.Adam(module.parameters(), 0.002 if seed % 2 else 0.02)
        for step in range(max(EARLY_STEPS) + 1):
            if step in EARLY_STEPS:
                verdict = check_setup(prepared, 1000, seed)
                self.tally.update({"right set-ups": 1, "right set-ups stopped": int(verdict.mistake is not None)})
                if verdict.mistake is not None:
                    print(f"{network}, seed {seed}, step {step}: {_finding(verdict)}", flush=True)
            rows = np.sort(torch.randint(len(train.labels), (32,)).numpy())
            optimiser.zero_grad()
            logits = module(train.inputs(rows, prepared.device))
            nn.functional.cross_entropy(logits, torch.from_numpy(train.labels[rows]).long()).backward()
            optimiser.step()


def _seconds_per_sample(prepared: subject.Subject) -> float:
    with evaluating(prepared.model.module):
        start = time.perf_counter()
        Trials(prepared).training_log_probabilities(np.arange(32))
    return (time.perf_counter() - start) / 32


def _accuracy(prepared: subject.Subject) -> float:
    with evaluating(prepared.model.module):
        return float(Trials(prepared).hits(np.arange(len(prepared.data.val.ids))).mean())


def _finding(verdict: Verdict, true_order: list[str] | None = None) -> str:
    mistake = verdict.mistake
    if mistake is None:
        return "NOT STOPPED"
    gain = f"{mistake.comparison.given:.0%} to {mistake.comparison.alternative:.0%}"
    if isinstance(mistake, WrongOrder):
        misplaced = {ours for ours, true in zip(mistake.classes, true_order or [], strict=False) if ours != true}
        flagged = len(misplaced & set(mistake.uncertain))
        return f"order, {gain}; {len(misplaced)} misplaced, {flagged} of them among {len(mistake.uncertain)} uncertain"
    better = mistake.better
    return f"{gain} with mean {better.mean}, std {better.std}, size {better.size}, bgr {better.flipped}"


def small_image_mistakes(bench: Bench, sides: tuple[int, ...]) -> dict[str, dict]:
    mistakes = NORMALISATIONS | {
        "bgr": {"channels": "bgr"},
        "bgr and none": {"channels": "bgr", **NORMALISATIONS["none"]},
    }
    mistakes |= {f"{side} pixels": {"image_size": side} for side in sides}
    orders = class_orders(bench.catalogue.classes, bench.given.seed)
    if len(bench.catalogue.classes) <= 10:  # up to 9, text order is numeric order
        del orders["numbers in text order"]
    return mistakes | orders


def smallnet(bench: Bench) -> None:
    folder = bench.given.model_folder
    for epoch in bench.given.names or ["0", "1", "6", "12"]:
        torch.manual_seed(bench.given.seed)
        model = build_model(f"{folder}/smallnet.py:SmallNet", {}, pretrained=False)
        if epoch != "0":
            model.module.load_state_dict(torch.load(folder / f"epoch_{epoch}.pth"))
        mistakes = small_image_mistakes(bench, (24, 48)) if epoch != "0" else {}
        bench.try_model(f"smallnet, epoch {epoch}", model, SMALLNET, mistakes)


def reference(bench: Bench) -> None:
    """Each network is trained for two epochs, and checked untrained and after each."""
    given = bench.given
    trained_with = prepare_images(find_images(given.data), Preprocessing(), given.train_on).preprocessing
    right = {"mean": trained_with["mean"], "std": trained_with["std"]}
    for network in given.names:
        folder = given.scratch / f"{network}-{given.seed}"
        options = Options(device="cpu", max_samples=given.train_on)
        shape = {"network": network, "width": 8, "depth": 2}
        trainer = Trainer(
            TrainingSpec(out=folder, data=given.data, epochs=2, seed=given.seed, options=options, **shape)
        )
        list(trainer.epochs())
        sides = () if "vit" in network else (48, 64)  # a transformer refuses any other size
        for epoch in (0, 1, 2):
            model = build_model(trainer.analysis_spec(folder).model, trainer.model_args, pretrained=False)
            if epoch:
                model.module.load_state_dict(torch.load(folder / f"epoch_{epoch}.pth"))
            mistakes = small_image_mistakes(bench, sides) if epoch == 2 else {}
            bench.try_model(f"{network}, epoch {epoch}", model, right, mistakes)


def early(bench: Bench) -> None:
    """Small networks in their first optimiser steps, always set up rightly, on two of the classes and on all."""
    whole = bench.catalogue
    for class_count in (2, len(whole.classes)):
        train, val = (split.take(np.flatnonzero(split.labels < class_count)) for split in (whole.train, whole.val))
        bench.catalogue = replace(whole, classes=whole.classes[:class_count], train=train, val=val)
        for name, seed in itertools.product(SMALL_NETWORKS, bench.given.seed + np.arange(bench.given.draws)):
            bench.try_first_steps(name, int(seed))


def pretrained(bench: Bench) -> None:
    """Their classes are matched by name, so those cannot be in a wrong order."""
    mistakes = {name: NORMALISATIONS[name] for name in ("none", "0.5")}
    mistakes |= {"bgr": {"channels": "bgr"}, "64 pixels": {"image_size": 64}}
    for name in bench.given.names:
        bench.try_model(name, build_model(f"timm:{name}", {}, pretrained=True), {}, mistakes)


def main() -> None:
    kinds = {kind.__name__: kind for kind in (smallnet, reference, pretrained, early)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("names", nargs="*", help="smallnet's epochs, the networks, or timm's models")
    parser.add_argument("--data", required=True)
    parser.add_argument("--model-folder", type=Path, help="smallnet's")
    parser.add_argument("--scratch", type=Path, help="where the reference networks are kept")
    parser.add_argument("--held-out", type=int, default=1000, help="how many held-out samples are in use")
    parser.add_argument("--training", type=int, default=3000, help="how many training samples the check may use")
    parser.add_argument("--train-on", type=int, default=8000, help="how many train the reference networks")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_intermixed_args()
    bench = Bench(given)
    kinds[given.kind](bench)
    print(dict(bench.tally))


if __name__ == "__main__":
    main()
