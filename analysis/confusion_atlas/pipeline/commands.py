"""Carrying out each kind of spec that needs a model."""

import copy

from torch import nn

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.factories import FORMS, Model, unwrapped
from confusion_atlas.models.layers import SCRIPTED_NOTE, is_scripted, select_layers
from confusion_atlas.pipeline.checkpoint_analysis import analyze_checkpoints, list_pieces, load, model_of
from confusion_atlas.pipeline.subject import load_data, prepare, traced
from confusion_atlas.probing.capture import Layer
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, TrainingSpec


def run_analysis(spec: AnalysisSpec, reporter: Reporter) -> str:
    reporter.progress("Building the model", 0)
    spec = _with_what_the_run_has(spec) if spec.adding else spec
    model = model_of(spec)
    return analyze_checkpoints(
        model,
        spec.checkpoints,
        lambda: prepare(model, spec.data, None, spec.options, reporter),
        spec.out,
        reporter,
        lambda: reporter.opened(spec),
        spec if spec.cluster else None,
    )


def _with_what_the_run_has(spec: AnalysisSpec) -> AnalysisSpec:
    """Jobs that were queued before this one may have added to it since it was asked for."""
    probed = [key for key in RunFolder(spec.out).records if key.lam is not None]
    layers = dict.fromkeys([*(key.layer for key in probed), *spec.options.layers])
    lambdas = sorted({*(key.lam or 0.0 for key in probed), *spec.options.lambdas})
    options = spec.options.model_copy(update={"layers": tuple(layers), "lambdas": tuple(lambdas)})
    return spec.model_copy(update={"options": options, "adding": None})


def analyze_here(spec: AnalysisSpec, given: object, train: object, val: object, tables: Tables | None = None) -> None:
    """With live objects in the place of the spec's model or data. A module gets its own weights back."""
    if not isinstance(given, str | nn.Module):
        raise AtlasError(f"The model is a {type(given).__name__}. Give a torch module, or a spec: {FORMS}.")
    model, reporter = model_of(spec) if isinstance(given, str) else Model(unwrapped(given)), Reporter()
    own = copy.deepcopy(model.module.state_dict()) if spec.checkpoints else None
    try:
        with private_randomness(train, val):
            analyze_checkpoints(
                model,
                spec.checkpoints,
                lambda: prepare(model, train, val, spec.options, reporter, tables=tables),
                spec.out,
                reporter,
                tables=tables,
            )
    finally:
        if own is not None:
            model.module.load_state_dict(own)


class _Quiet(Reporter):
    """For the analyses within a training, whose progress and early accuracy are not news."""

    def __init__(self, outer: Reporter) -> None:
        self._outer = outer

    def opened(self, spec: AnalysisSpec) -> None:
        self._outer.opened(spec)

    def problem(self, text: str) -> None:
        pass


def run_training(spec: TrainingSpec, reporter: Reporter) -> str:
    from confusion_atlas.training.trainer import Trainer  # brings torchvision, which takes seconds

    reporter.progress("Reading the images", 0)
    trainer = Trainer(spec)

    def progress(share: float) -> None:
        reporter.progress(f"Training epoch {trainer.done + 1} of {spec.epochs}", share)

    for epoch, _ in trainer.epochs(progress):
        reporter.begin(None)
        if spec.run is not None and epoch < spec.epochs:
            reporter.progress(f"Probing epoch {epoch} of {spec.epochs}", epoch / spec.epochs)
            run_analysis(trainer.analysis_spec(spec.run), _Quiet(reporter))
    if spec.run is not None:
        reporter.progress(f"Probing epoch {spec.epochs} of {spec.epochs}", 1)
        run_analysis(trainer.analysis_spec(spec.run), _Quiet(reporter))
        return f"Trained {spec.epochs} epochs, and analysed them into {spec.run}."
    analysis = trainer.analysis_spec(spec.out)
    arguments = " ".join(
        f"--model-arg {name}={str(value).replace(' ', '')}" for name, value in analysis.model_args.items()
    )
    return f"Trained {spec.epochs} epochs into {spec.out}. Analyse them with: --model {analysis.model} {arguments}"


def list_layers(spec: AnalysisSpec) -> list[tuple[Layer, bool]]:
    """Every layer that can be probed, and whether the spec chooses it."""
    model = model_of(spec)
    load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
    with private_randomness():
        layers, _ = traced(model, load_data(model, spec.data, None, spec.options, rehearsal=True))
    if not layers and is_scripted(model.module):
        raise AtlasError(SCRIPTED_NOTE)
    if not layers:
        raise AtlasError("The model has no submodule whose output could be probed. Build it from torch.nn modules.")
    chosen = select_layers(model.module, layers, spec.options.layers)
    return [(layer, layer in chosen) for layer in layers]
