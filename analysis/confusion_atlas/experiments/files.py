"""The outcomes of tested hypotheses, a JSON file each."""

from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from confusion_atlas.experiments.results import Outcome
from confusion_atlas.runs.writer import EXPERIMENTS_FOLDER, write_file
from confusion_atlas.values.digests import digest

_OUTCOME = TypeAdapter(Outcome)


def write_outcome(run: Path, outcome: Outcome) -> None:
    """Store an outcome in the run. The same experiment, run again, takes the place of the first."""
    experiment = outcome.experiment
    name = f"{experiment.true}-{experiment.predicted}-{digest(experiment.model_dump(), outcome.title)}.json"
    write_file(run / EXPERIMENTS_FOLDER / name, _OUTCOME.dump_json(outcome), run)


def read_outcomes(run: Path, true: int, predicted: int) -> list[Outcome]:
    """The stored outcomes for one confusion, without those that are damaged: they can be run again."""
    outcomes = []
    for file in (run / EXPERIMENTS_FOLDER).glob(f"{true}-{predicted}-*.json"):
        with suppress(OSError, ValueError):
            outcomes.append(_OUTCOME.validate_json(file.read_bytes()))
    return outcomes
