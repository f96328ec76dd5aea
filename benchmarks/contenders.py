"""The ways of probing one checkpoint that probing.py compares. All start from decoded images."""

import copy
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import cross_entropy

from confusion_atlas.pipeline.analysis import Analysis
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.pipeline.measurer import FORWARD_SHARE, Measurer
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.probing.adam import SLOW_DOWN_AFTER, AdamSettings, rate_at
from confusion_atlas.probing.capture import Capture, evaluating
from confusion_atlas.probing.solver import Solver, choose_penalty, standardise
from confusion_atlas.runs.records import Checkpoint
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec
from measure import Clock, Result, timed

LAMBDAS = (0.0, 1.0)
PAPER_BATCH_SIZE = 2000


def subject_of(spec: AnalysisSpec) -> Subject:
    model = model_of(spec)
    load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
    return prepare(model, spec.data, None, spec.options, Reporter())


def in_turns(spec: AnalysisSpec, turns: int, bare_share: float, within: bool, clock: Clock) -> Result:
    """One checkpoint, between two timings of the best bare pass: channels-last, in batches of 64, in float32.

    Each of those runs ``bare_share`` of the batches, and is scaled to all of them. With ``within``, those batches are
    spread through the checkpoint's own pass instead, which suits a machine whose speed changes from second to second.
    """
    subject, result = subject_of(spec), {"bare": [], "product": [], "ratio": [], "graphs and writing": []}
    model = copy.deepcopy(subject.model.module).to(memory_format=torch.channels_last).eval()
    samples, layout = len(subject.targets.order), torch.channels_last
    count = max(round(samples * bare_share / 64), 1)
    batches = itertools.islice(subject.data.train.batches(64, subject.device), count)
    batches = [batch.contiguous(memory_format=layout) for batch in batches]

    def seconds_of(batch: torch.Tensor) -> float:
        with torch.no_grad(), timed(once := {}, clock=clock):
            model(batch).cpu()
        return once["seconds"]

    def bare() -> float:
        seconds_of(batches[0])
        return sum(map(seconds_of, batches)) * scale

    def between(share: float) -> None:
        while len(spread) < min(share / FORWARD_SHARE, 1) * len(batches):
            spread.append(seconds_of(batches[len(spread)]))

    scale = samples / sum(map(len, batches))
    seconds_of(batches[0]) if within else result["bare"].append(bare())
    for _ in range(turns):
        spread: list[float] = []
        found = _checkpoint(subject, clock, between) if within else _checkpoint(subject, clock)
        result["bare"].append(sum(spread) * scale if within else bare())
        result["product"].append(found["seconds"] - sum(spread))
        result["graphs and writing"].append(found["of which graphs and writing"])
        result["ratio"].append(result["product"][-1] / statistics.mean(result["bare"][-1 if within else -2 :]))
    return {**result, "median ratio": statistics.median(result["ratio"]), "accuracy": found["accuracy"]}


def product(spec: AnalysisSpec) -> Result:
    return _checkpoint(subject_of(spec), time.perf_counter)


def _checkpoint(subject: Subject, clock: Clock, progress: Callable[[float], None] = lambda share: None) -> Result:
    """Everything that one checkpoint costs: the pass, the probes, co-activation, features, graphs and writing."""
    result: Result = {}
    with tempfile.TemporaryDirectory() as folder:
        analysis = Analysis(subject, Path(folder))
        with timed(result, clock=clock):
            measured = analysis.measurer.measure(analysis.measurer.keys(0), progress, keep_features=True)
            with timed(result, "of which graphs and writing", clock):
                analysis.store(0, Checkpoint(name="", digest="", origin=""), measured)
    true = subject.targets.labels[subject.targets.splits["val"]]
    frames = [frame for frame in measured.frames if frame.key.split == "val" and frame.key.lam != 0]
    accuracies = [float(np.mean(frame.predicted == true)) for frame in frames]
    return {**result, "precision": measured.precision, "output": accuracies[0], "accuracy": accuracies[1:]}


def _captured(subject: Subject) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """The model's predictions and each layer's features, in the order of the product's split."""
    measurer, data = Measurer(subject), subject.data
    capture = Capture(subject.model.module, measurer.layers, subject.device, channels_last=True)
    with evaluating(subject.model.module):
        parts = [
            capture(batch)
            for part in (data.train, data.val)
            for batch in part.batches(measurer.batch_size, subject.device)
        ]
    order = subject.targets.order
    features = [torch.cat([part[1][at].cpu() for part in parts])[order] for at in range(len(measurer.layers))]
    return torch.cat([part[0] for part in parts]).argmax(1).cpu()[order], features


def careful(spec: AnalysisSpec) -> Result:
    """Cached pooled features with scikit-learn's defaults, and our solver on the very same problems."""
    subject, result = subject_of(spec), {"accuracy": [], "ours": [], "equal predictions": []}
    with timed(result):
        predicted, layers = _captured(subject)
    true, fitting, val = (
        torch.from_numpy(subject.targets.labels),
        subject.targets.fitting,
        subject.targets.splits["val"],
    )
    for features in layers:
        penalty = choose_penalty(fitting, features.shape[1])
        with timed(result), timed(result, "scikit-learn's fitting"):
            scaled = StandardScaler().fit(features[:fitting].numpy()).transform(features.numpy())
            learner = LogisticRegression(C=1 / (penalty * fitting), max_iter=1000)
            theirs = [
                learner.fit(scaled[:fitting], labels[:fitting]).predict(scaled[val]) for labels in (predicted, true)
            ]
        with timed(result, "our fitting"):
            features = features.to(subject.device)
            standardise(features, fitting)
            solver = Solver(features[:fitting], true[:fitting].to(subject.device), penalty)
            probes = [
                solver.fit(lam, predicted[:fitting].to(subject.device), len(subject.targets.classes)) for lam in LAMBDAS
            ]
            ours = [probe.predict(features[val])[0].cpu().numpy() for probe in probes]
        result["equal predictions"] += [float(np.mean(a == b)) for a, b in zip(ours, theirs, strict=True)]
        for name, found in (("accuracy", theirs[1]), ("ours", ours[1])):
            result[name].append(float(np.mean(found == true[val].numpy())))
    return result


def paper(spec: AnalysisSpec, most_seconds: float) -> Result:
    """The paper's recipe: the backbone runs again on every batch of every epoch of every probe.

    It is stopped after ``most_seconds``, and its time is then a lower bound.
    """
    subject = subject_of(spec.model_copy(update={"options": spec.options.model_copy(update={"recipe": "paper"})}))
    targets, measurer, device, start = subject.targets, Measurer(subject), subject.device, time.perf_counter()
    true, training = torch.from_numpy(targets.labels).to(device), len(subject.data.train.ids)

    def scores_and_targets(probe: torch.nn.Module, capture: Capture, rows: torch.Tensor, lam: float) -> tuple:
        samples = targets.order[rows.numpy()]
        split, first = (subject.data.val, training) if samples[0] >= training else (subject.data.train, 0)
        with evaluating(capture.model):
            scores, (features,) = capture(split.inputs(samples - first, device))
        return probe(features), true[rows] if lam else scores.argmax(1)

    accuracies, epochs = [], 0
    for lam in LAMBDAS[::-1]:
        for depth, layer in enumerate(measurer.layers):
            capture = Capture(subject.model.module, [layer], device, largest_batch=measurer.batch_size)
            probe = torch.nn.Linear(layer.features, len(targets.classes), device=device)
            optimiser = torch.optim.Adam(probe.parameters(), rate_at(depth / (len(measurer.layers) - 1)))
            held, val = (
                torch.arange(len(true))[targets.splits[name]].split(PAPER_BATCH_SIZE) for name in ("train", "val")
            )
            best, stale = np.inf, 0
            for _ in range(AdamSettings.most_epochs):
                for rows in torch.randperm(targets.fitting).split(PAPER_BATCH_SIZE):
                    optimiser.zero_grad()
                    cross_entropy(*scores_and_targets(probe, capture, rows, lam)).backward()
                    optimiser.step()
                loss = sum(cross_entropy(*scores_and_targets(probe, capture, rows, lam)).item() for rows in held)
                best, stale, epochs = min(best, loss), 0 if loss < best else stale + 1, epochs + 1
                if (seconds := time.perf_counter() - start) > most_seconds:
                    return {"seconds": seconds, "finished": False, "probe epochs": epochs, "accuracy": accuracies}
                if stale == AdamSettings.patience:
                    break
                if stale == SLOW_DOWN_AFTER:
                    optimiser.param_groups[0]["lr"] *= 0.1**0.5
            pairs = [scores_and_targets(probe, capture, rows, 1) for rows in val]
            accuracies += [
                float(torch.cat([found.argmax(1) == wanted for found, wanted in pairs]).float().mean())
            ] * int(lam)
    return {"seconds": time.perf_counter() - start, "finished": True, "probe epochs": epochs, "accuracy": accuracies}
