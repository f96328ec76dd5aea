"""The work that the page may ask for. It names runs and options, and never paths or code."""

from typing import Any

from pydantic import BaseModel

from confusion_atlas.analyses.registry import automatic_analyses
from confusion_atlas.experiments.stored import keep_upload
from confusion_atlas.jobs import client, queue
from confusion_atlas.jobs.analyses import ask_for
from confusion_atlas.taxonomy.references import find_reference, hierarchy_names
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.taxonomy.stored import request_name
from confusion_atlas.values.errors import AtlasError, unknown
from confusion_atlas.values.specs import DerivedSpec, Experiment, FetchSpec
from confusion_atlas.views.viewed_run import ViewedRun
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels import images

QUEUED = "Queued. Jobs, at the top, shows its progress."


class _Extension(BaseModel):
    layer: str | None = None
    lam: float | None = None


def start_work(library: Library, run_id: str | None, kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """The answer has a message for the user, and the change of view that will show the result."""
    given = {name: value for name, value in given.items() if value not in ("", None)}
    if kind in ("cancel", "retry"):
        if given.get("id") not in (known := [job.id for job in library.jobs()]):
            raise unknown("job", given.get("id"), known)
        (queue.cancel if kind == "cancel" else client.retry)(given["id"])
        return {}
    run = library.open(run_id)
    automatic = [analysis.name for analysis in automatic_analyses()]
    if kind == "extend":
        more = _Extension(**given)
        if more.layer is None and more.lam is None:
            raise AtlasError("Choose a layer or a λ to add.")
        client.extend(run, more.layer, more.lam)
    elif kind == "fetch":
        return _fetch(library, run)
    elif kind in automatic:
        ask_for(run, kind, DerivedSpec(kind=kind, out=run.path, edge=given.get("edge")).edge)
        return {}
    elif kind == "taxonomy":
        return {"message": QUEUED, "change": {"taxonomy": _extract(run, given)}}
    elif kind == "experiment":
        return _try(run, given)
    else:
        kinds = ["cancel", "retry", "extend", *automatic, "fetch", "taxonomy", "experiment"]
        raise unknown("kind of job", kind, kinds)
    return {"message": QUEUED}


def _fetch(library: Library, run: ViewedRun) -> dict[str, Any]:
    if not images.is_offered(library, run):
        raise AtlasError("This run has its images already, or they are not CIFAR-100's.")
    if (job := images.last_fetch(library, run)) is None or not job.active:
        client.submit(FetchSpec(out=run.path.resolve()))
    return {}


def _extract(run: ViewedRun, given: dict[str, Any]) -> str:
    """Gives the name under which the taxonomy will be stored."""
    hierarchy, offered = given.get("hierarchy"), hierarchy_names(run.manifest.groupings)
    if hierarchy is not None and hierarchy not in offered:
        raise unknown("hierarchy", hierarchy, offered)
    embedding = given.get("embedding", "fastrp")
    epochs = () if embedding == "fastrp" else (run.find().epoch,)
    settings = {"threshold": given.get("threshold", 0.3), "embeddings": (embedding,), "epochs": epochs}
    spec = TaxonomySpec(out=run.path, hierarchy=hierarchy, **settings)
    reference = find_reference(hierarchy, run.classes, run.manifest.groupings, None)
    client.submit(spec)
    return request_name(reference.name, spec.threshold, embedding)


def _try(run: ViewedRun, given: dict[str, Any]) -> dict[str, Any]:
    if "image" in given:
        given["upload"] = keep_upload(str(given.pop("image")))
    experiment = Experiment(**given)
    if experiment.change in ("none", "function"):
        raise AtlasError("Choose a change, or upload an edited image.")
    if max(experiment.true, experiment.predicted) >= len(run.classes):
        raise AtlasError("That class is not in this run.")
    client.try_change(run, experiment)
    return {"change": {"experiment": experiment.model_dump_json(exclude_defaults=True)}}
