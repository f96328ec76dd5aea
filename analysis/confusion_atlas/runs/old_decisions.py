"""Reading ``review/decisions.json`` of release 0.2, and moving what it holds into the log."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from confusion_atlas.runs.decision_log import Action, DecisionLog, Line, log_of
from confusion_atlas.runs.files import replacing
from confusion_atlas.runs.folder import REVIEW_FOLDER, RunFolder
from confusion_atlas.runs.left_out import LeftOut, read_left_out, write_left_out
from confusion_atlas.runs.records import Record
from confusion_atlas.runs.sample_index import SampleIndex, index_samples
from confusion_atlas.values.errors import AtlasError

OLD_FILE = Path(REVIEW_FOLDER, "decisions.json")
_STEP = "0.2"
_LEFT_OUT_ROW = -1


class _OldDecision(Record):
    """About the sample in ``row`` of ``split``, whose id is ``sample``."""

    split: str
    row: int
    sample: str
    action: Action
    label: str | None = None


_FILE = TypeAdapter(list[_OldDecision])


@dataclass
class OldDecisions:
    """The file's content: as ``lines`` of the log, as samples ``left_out``, and what matches no sample of the run."""

    lines: list[Line] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    unmatched: list[_OldDecision] = field(default_factory=list)


def read_old_decisions(run: RunFolder) -> OldDecisions:
    """What the file holds, which is nothing if the run has none. It writes nothing."""
    try:
        decisions = _FILE.validate_json((run.path / OLD_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return OldDecisions()
    except (OSError, ValueError) as error:
        raise AtlasError(
            f"{OLD_FILE.as_posix()} in the run {run.path.name} is damaged. Repair it, or restore it from a backup."
        ) from error
    old = OldDecisions()
    index = index_samples(run)
    line_of_sample = {}
    for decision in decisions:
        sample = _sample_of(decision, index)
        if sample is not None:
            split, identity = index.identity(sample)
            line = Line(step=_STEP, split=split, sample=identity, action=decision.action, label=decision.label)
            line_of_sample[sample] = line
        elif decision.row == _LEFT_OUT_ROW:
            old.left_out.append(LeftOut(split=decision.split, id=decision.sample))
        else:
            old.unmatched.append(decision)
    old.lines = list(line_of_sample.values())
    return old


def _sample_of(decision: _OldDecision, index: SampleIndex) -> int | None:
    """The sample in the decision's row if its id agrees, and else the one with its id."""
    if decision.split in index.splits:
        span = index.span(decision.split)
        sample = int(span.start + decision.row)
        # A model's run never changes its order, so there the row still tells once the ids have been dropped.
        row_tells = index.run.kind_of_input == "model" and not index.run.has_own_ids(decision.split)
        if span.start <= sample < span.stop and (row_tells or index.ids[sample] == decision.sample):
            return sample
    return index.by_id.get(decision.sample)


def migrate(run: RunFolder) -> None:
    """Move the file's decisions into the log. The file goes once they have been read back from there.

    Decisions that match no sample stay in the file, since their samples' ids may come back.
    """
    if not (run.path / OLD_FILE).exists():
        return
    log = log_of(run.path)
    with log.locked():
        old = read_old_decisions(run)
        log.append(old.lines)
        left_out = list(dict.fromkeys([*read_left_out(run.path), *old.left_out]))
        write_left_out(run.path, left_out)
        read_back = set(DecisionLog(run.path).lines())
        if not read_back.issuperset(old.lines) or read_left_out(run.path) != left_out:
            raise AtlasError(
                f"The log of the run {run.path.name} disagrees with its {OLD_FILE.as_posix()}, so both are kept as "
                "they are. Move that file out of the run if the log is the one to go by."
            )
        if old.unmatched:
            with replacing(run.path / OLD_FILE) as file:
                file.write(_FILE.dump_json(old.unmatched, exclude_none=True, indent=0))
        else:
            (run.path / OLD_FILE).unlink(missing_ok=True)
