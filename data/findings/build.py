"""Compute what the demo would otherwise wait for: python data/findings/build.py

Run it after rebuilding a bundled run, or after raising the version of the audit, the causes or a finder.
"""

import json
import os
import shutil
import tempfile

from confusion_atlas.analyses.registry import automatic_analyses
from confusion_atlas.findings.ranking import findings
from confusion_atlas.runs.bundled import bundled
from confusion_atlas.runs.caches import open_cache
from confusion_atlas.runs.demo_runs import CACHED
from confusion_atlas.runs.stored_views import update_views
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import DerivedSpec
from confusion_atlas.views.statistics import chances, stabilities
from confusion_atlas.views.viewed_run import ViewedRun

with tempfile.TemporaryDirectory() as empty_home:
    os.environ["CONFUSION_ATLAS_HOME"] = empty_home
    for path in sorted(bundled("runs").iterdir()):
        update_views(path, lambda share: None)
        for analysis in automatic_analyses():
            shutil.rmtree(path / analysis.name, ignore_errors=True)
            if analysis.derived.is_due(ViewedRun(path)):
                print(analysis.carry_out(DerivedSpec(kind=analysis.name, out=path), Reporter()))
        (path / ".lock").unlink(missing_ok=True)
        findings(run := ViewedRun(path))
        for measure in (chances, stabilities):
            measure(run, run.find())
    cache = open_cache("derived")
    bundled(*CACHED).write_text(json.dumps({key: cache[key] for key in sorted(cache)}, indent=0) + "\n")
