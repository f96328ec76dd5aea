"""Compute what the demo would otherwise wait for: python data/findings/build.py

Run it after rebuilding a bundled run, or after raising the version of the audit, the causes or a finder.
"""

import json
import os
import shutil
import tempfile

from confusion_atlas.pipeline.audits import run_audit
from confusion_atlas.pipeline.causes import run_causes
from confusion_atlas.results.audits import auditable
from confusion_atlas.results.causes import obstacle
from confusion_atlas.results.findings import findings
from confusion_atlas.results.statistics import chances, stabilities
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.bundled import bundled
from confusion_atlas.store.caches import open_cache
from confusion_atlas.store.demo_runs import CACHED
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AuditSpec, CausesSpec

with tempfile.TemporaryDirectory() as empty_home:
    os.environ["CONFUSION_ATLAS_HOME"] = empty_home
    for path in sorted(bundled("runs").iterdir()):
        for stored in ("audit", "causes"):
            shutil.rmtree(path / stored, ignore_errors=True)
        if auditable(ViewedRun(path)):
            print(run_audit(AuditSpec(out=path), Reporter()))
        if obstacle(ViewedRun(path)) is None:
            print(run_causes(CausesSpec(out=path), Reporter()))
        (path / ".lock").unlink(missing_ok=True)
        findings(run := ViewedRun(path))
        for measure in (chances, stabilities):
            measure(run, run.find())
    cache = open_cache("derived")
    bundled(*CACHED).write_text(json.dumps({key: cache[key] for key in sorted(cache)}, indent=0) + "\n")
