"""How a derived analysis is declared. The queue, the tables, the findings and the page all follow the declaration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import pandas as pd

from confusion_atlas.runs.derived import Derived
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.errors import AtlasError
from confusion_atlas.values.frames import FrameKey
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import DerivedSpec, JobSpec
from confusion_atlas.views.finder import Finder, Finding
from confusion_atlas.views.viewed_run import ViewedRun

Result = TypeVar("Result")

KEY_COLUMNS = ["epoch", "layer", "lambda", "split", "seed"]
"""The columns that name a frame in a table."""

Table = Callable[[ViewedRun, list[FrameKey]], pd.DataFrame]
"""Builds a table from a run and those of its frames that were asked for."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis:
    """What every analysis has. Its job is called ``name``, and the page puts ``verb`` before the run's name.

    ``amend_findings`` is given all the findings of a run, weightiest first, and returns those to list.
    """

    name: str
    verb: str
    spec: type[JobSpec]
    tables: Mapping[str, Table] = field(default_factory=dict)
    finders: Sequence[Finder] = ()
    amend_findings: Callable[[ViewedRun, list[Finding]], list[Finding]] | None = None

    def carry_out(self, spec: Any, reporter: Reporter) -> str:
        """Do the work of a job, and return a sentence about it."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class RequestedAnalysis(Analysis):
    """One that runs only when a user asks, with the settings in its ``spec``."""

    job: Callable[[Any, Reporter], str]

    def carry_out(self, spec: JobSpec, reporter: Reporter) -> str:
        return self.job(spec, reporter)


@dataclass(frozen=True)
class Work:
    """What an automatic analysis is given. ``edge`` is a true and a predicted class that a user asked about."""

    run: RunFolder
    reporter: Reporter
    edge: tuple[int, int] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class AutomaticAnalysis(Analysis, Generic[Result]):
    """One that runs by itself: once a run is complete, and whenever a table or the page needs it.

    The analyses that it ``needs`` are brought up to date first. ``also_read_by`` names the tables, beyond its own
    and the findings, that wait for it. ``summarise`` gives the sentence with which its job ends.
    """

    derived: Derived[Result]
    compute: Callable[[Work], Result]
    summarise: Callable[[Work, Result], str] = lambda work, result: f"{work.run.path.name} is up to date."
    needs: Sequence["AutomaticAnalysis[Any]"] = ()
    also_read_by: Sequence[str] = ()
    spec: type[JobSpec] = DerivedSpec

    def is_read_by(self, table: str) -> bool:
        """Whether that table shows anything of the result."""
        if table == "findings":
            return bool(self.finders or self.amend_findings)
        return table in self.tables or table in self.also_read_by

    def carry_out(self, spec: DerivedSpec, reporter: Reporter) -> str:
        run = RunFolder(spec.out)
        run.find()  # which refuses a run without frames
        if obstacle := self.derived.obstacle(run):
            raise AtlasError(obstacle)
        work = Work(run, reporter, spec.edge)
        return self.summarise(work, self.refresh(work))

    def refresh(self, work: Work) -> Result:
        """The current result, which is computed and stored first if there is none or an ``edge`` is asked for."""
        result = self.derived.current(work.run)
        if result is not None and work.edge is None:
            return result
        for needed in self.needs:
            if needed.derived.is_due(work.run):
                needed.refresh(Work(work.run, work.reporter))
        provenance = self.derived.provenance(work.run)
        result = self.compute(work)
        self.derived.store(work.run, result, provenance)
        return result
