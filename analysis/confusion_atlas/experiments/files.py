"""The outcomes of tested hypotheses, a JSON file each."""

from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from confusion_atlas.experiments.results import Outcome
from confusion_atlas.runs.writer import EXPERIMENTS_FOLDER, write_file
from confusion_atlas.values.digests import digest

OUTCOME = TypeAdapter(Outcome)


def outcome_file(outcome: Outcome) -> Path:
    """The same experiment, run again, takes the place of the first."""
    own = outcome.experiment
    return Path(EXPERIMENTS_FOLDER, f"{own.true}-{own.predicted}-{digest(own.model_dump(), outcome.title)}.json")


def write_outcome(run: Path, outcome: Outcome) -> None:
    """Store it in the run."""
    write_file(run / outcome_file(outcome), OUTCOME.dump_json(outcome), run)


def read_outcomes(run: Path, true: int, predicted: int) -> list[Outcome]:
    """Without those that are damaged: they can be run again."""
    found = []
    for file in (run / EXPERIMENTS_FOLDER).glob(f"{true}-{predicted}-*.json"):
        with suppress(OSError, ValueError):
            found.append(OUTCOME.validate_json(file.read_bytes()))
    return found
