"""Carrying out each kind of spec that needs a model."""

import copy
from functools import partial

from torch import nn

from confusion_atlas.datasets.randomness import private_randomness
from confusion_atlas.importers.metadata import Tables
from confusion_atlas.models.factories import FORMS, Model, unwrapped
from confusion_atlas.models.layers import SCRIPTED_NOTE, is_scripted, select_layers
from confusion_atlas.pipeline.checkpoint_analysis import analyze_checkpoints, list_pieces, load, model_of
from confusion_atlas.pipeline.inputs import load_data
from confusion_atlas.pipeline.subject import prepare, traced
from confusion_atlas.probing.capture import Layer
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, TrainingSpec


def run_analysis(spec: AnalysisSpec, reporter: Reporter) -> str:
    """Compute what the spec's run lacks, and return a summary."""
    reporter.progress("Building the model", 0)
    if spec.adding:
        spec = _with_what_the_run_has(spec)
    model = model_of(spec)
    prepare_subject = partial(prepare, model, spec.data, None, spec.options, reporter)
    return analyze_checkpoints(model, spec.checkpoints, prepare_subject, spec.out, reporter, spec)


def _with_what_the_run_has(spec: AnalysisSpec) -> AnalysisSpec:
    """The spec with the run's layers and λ too. Jobs that were queued before it may have added some."""
    probed = [key for key in RunFolder(spec.out).records if key.lam is not None]
    layers = dict.fromkeys([key.layer for key in probed] + list(spec.options.layers))
    lambdas = sorted({key.lam or 0.0 for key in probed} | set(spec.options.lambdas))
    options = spec.options.model_copy(update={"layers": tuple(layers), "lambdas": tuple(lambdas)})
    return spec.model_copy(update={"options": options, "adding": None})


def analyze_here(
    spec: AnalysisSpec, given_model: object, train: object, val: object, tables: Tables | None = None
) -> None:
    """Analyse live objects in the place of the spec's model or data. A module gets its own weights back."""
    if isinstance(given_model, str):
        model = model_of(spec)
    elif isinstance(given_model, nn.Module):
        model = Model(unwrapped(given_model))
    else:
        raise AtlasError(f"The model is a {type(given_model).__name__}. Give a torch module, or a spec: {FORMS}.")
    reporter = Reporter()
    prepare_subject = partial(prepare, model, train, val, spec.options, reporter, tables=tables)
    original_weights = copy.deepcopy(model.module.state_dict()) if spec.checkpoints else None
    try:
        with private_randomness(train, val):
            analyze_checkpoints(model, spec.checkpoints, prepare_subject, spec.out, reporter, tables=tables)
    finally:
        if original_weights is not None:
            model.module.load_state_dict(original_weights)


class _Quiet(Reporter):
    """For the analyses within a training, whose progress and early accuracy are not news."""

    def __init__(self, outer: Reporter) -> None:
        self._outer = outer

    def opened(self, spec: AnalysisSpec) -> None:
        self._outer.opened(spec)

    def problem(self, text: str) -> None:
        pass


def run_training(spec: TrainingSpec, reporter: Reporter) -> str:
    """Train the remaining epochs, analyse each where the spec names a run, and return a summary."""
    from confusion_atlas.training.trainer import Trainer  # brings torchvision, which takes seconds

    reporter.progress("Reading the images", 0)
    trainer = Trainer(spec)
    if spec.run is None:  # otherwise the analysis says how the data was read
        for note in trainer.notes:
            reporter.note(note)
    analysis = trainer.analysis_spec(spec.run or spec.out)
    # The analysis reads the images just as the training does, so its set-up needs no check.
    analysis = analysis.model_copy(update={"options": analysis.options.model_copy(update={"setup_check": False})})

    def progress(share: float) -> None:
        reporter.progress(f"Training epoch {trainer.done + 1} of {spec.epochs}", share)

    def probe(epoch: int) -> None:
        reporter.progress(f"Probing epoch {epoch} of {spec.epochs}", epoch / spec.epochs)
        run_analysis(analysis, _Quiet(reporter))

    for epoch, _ in trainer.epochs(progress):
        reporter.begin(None)
        if spec.run is not None and epoch < spec.epochs:
            probe(epoch)
    if spec.run is not None:
        probe(spec.epochs)  # outside the loop, since a resumed job may have no epoch left to train
        return f"Trained {spec.epochs} epochs, and analysed them into {spec.run}."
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
