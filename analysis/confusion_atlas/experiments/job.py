"""The job that tests a hypothesis, with the model and the dataset that a run was made from."""

from confusion_atlas.experiments.hypotheses import Hypothesis
from confusion_atlas.experiments.stored import keep_original, uploaded, weights_of
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.pipeline.subject import Subject, prepare
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import ExperimentSpec


def run_experiment(spec: ExperimentSpec, reporter: Reporter) -> str:
    """Test the hypothesis, or only fetch its sample if it has no change. Returns a sentence."""
    run, experiment = RunFolder(spec.out), spec.experiment
    reporter.progress("Loading the model and the images", 0)
    hypothesis = Hypothesis(run, _subject_at_epoch(run, spec, reporter), experiment)
    if experiment.change == "none":
        keep_original(run, experiment, hypothesis.original())
        return f"Fetched {hypothesis.sample_id}."
    reporter.progress("Running the model on changed images", 0.5)
    if experiment.change == "upload":
        hypothesis.try_edit(uploaded(experiment.upload))
    else:
        hypothesis.try_named_change()
    return f"Tried the change on {run.labels[experiment.true]} and {run.labels[experiment.predicted]}."


def _subject_at_epoch(run: RunFolder, spec: ExperimentSpec, reporter: Reporter) -> Subject:
    """The run's model and dataset, on this machine, with the weights of the experiment's epoch."""
    analysis = spec.analysis.model_copy(update={"cluster": None})
    epoch = spec.experiment.epoch
    weights = weights_of(run, epoch)
    model = model_of(analysis)
    for piece in list_pieces(model, analysis.checkpoints).pieces:
        if piece.checkpoint.digest == weights:
            load(model, piece, reporter)
            return prepare(model, analysis.data, None, analysis.options, Reporter())
    raise AtlasError(f"The checkpoint of epoch {epoch} is no longer in {analysis.checkpoints}.")
