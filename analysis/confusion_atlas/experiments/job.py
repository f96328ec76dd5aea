"""The job that tests a hypothesis, with the model and the dataset that a run was made from."""

from confusion_atlas.experiments.hypotheses import Hypothesis
from confusion_atlas.experiments.stored import keep_original, uploaded, weights_of
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.pipeline.subject import prepare
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import ExperimentSpec


def run_experiment(spec: ExperimentSpec, reporter: Reporter) -> str:
    run, experiment = RunFolder(spec.out), spec.experiment
    analysis = spec.analysis.model_copy(update={"cluster": None})
    reporter.progress("Loading the model and the images", 0)
    model, weights = model_of(analysis), weights_of(run, experiment.epoch)
    pieces = list_pieces(model, analysis.checkpoints).pieces
    piece = next((piece for piece in pieces if piece.checkpoint.digest == weights), None)
    if piece is None:
        raise AtlasError(f"The checkpoint of epoch {experiment.epoch} is no longer in {analysis.checkpoints}.")
    load(model, piece, reporter)
    hypothesis = Hypothesis(run, prepare(model, analysis.data, None, analysis.options, Reporter()), experiment)
    if experiment.change == "none":
        keep_original(run, experiment, hypothesis.original())
        return f"Fetched {hypothesis.sample_id}."
    reporter.progress("Running the model on changed images", 0.5)
    hypothesis.edit(uploaded(experiment.upload)) if experiment.change == "upload" else hypothesis.named()
    return f"Tried the change on {run.labels[experiment.true]} and {run.labels[experiment.predicted]}."
