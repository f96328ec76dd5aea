"""The extracted taxonomy beside its reference."""

import json
from dataclasses import asdict
from typing import Any

from dash import html

from confusion_atlas.figures.adequacy import adequacy_timeline
from confusion_atlas.importers.hierarchies import describe, hierarchy_names
from confusion_atlas.results.viewed_run import ViewedRun
from confusion_atlas.store.taxonomies import Taxonomy, difference, require_taxonomies, stored_taxonomies
from confusion_atlas.taxonomy.adequacy import CONFIGURATIONS
from confusion_atlas.taxonomy.trees import Trees
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels.jobs import READ_ONLY
from confusion_atlas_app.panels.parts import bar, choice, command, grid, plots, remark
from confusion_atlas_app.state import View

CLUSTERINGS = {f"{metric} {linkage}": f"{linkage} linkage, {metric}" for metric, linkage in CONFIGURATIONS}
SOURCES = {"coactivation": "From co-activation", "confusion": "From confusions"}
SCORES = {
    "direct_f": "Direct F",
    "transitive_f": "Transitive F",
    "similarity_correlation": "ρ with path similarity",
}


def _chosen(taxonomies: list[Taxonomy], view: View) -> Taxonomy:
    return max(
        taxonomies,
        key=lambda t: (
            t.request == view.taxonomy,
            t.request == taxonomies[0].request,
            t.source == view.source,
            -abs(t.epoch - (view.epoch or 0)),
        ),
    )


def _clustering(view: View) -> list[str]:
    return (view.clustering if view.clustering in CLUSTERINGS else next(iter(CLUSTERINGS))).split()


def chosen_trees(run: ViewedRun, view: View) -> Trees:
    found = _chosen(require_taxonomies(run), view)
    return Trees(found.vectors(), found.reference, run.classes, *_clustering(view))


def panel(library: Library, view: View) -> list[Any]:
    run = library.open(view.run)
    taxonomies = stored_taxonomies(run)
    if not taxonomies:
        intro = remark(
            "Cluster the classes into a tree by what the network has learnt, and score it against a hierarchy."
        )
        return [html.H3("No taxonomy yet"), intro, *_request_form(library, run)]
    found, (metric, linkage) = _chosen(taxonomies, view), _clustering(view)
    own = [each for each in taxonomies if each.request == found.request]
    requests = {
        t.request: f"{t.extraction.reference.name}, {t.extraction.embedding}, ρ > {t.extraction.threshold:g}"
        for t in taxonomies
    }
    trees = chosen_trees(run, view)
    drawn = {
        f"Extracted in epoch {found.epoch}": trees.roots(True),
        f"Reference: {found.extraction.reference.name}": trees.roots(False),
    }
    wanted = {"taxonomy": found.request, "source": found.source, "clustering": view.clustering}
    return [
        bar(
            choice(requests, found.request, "taxonomy"),
            choice({t.source: SOURCES[t.source] for t in own}, found.source, "source"),
            choice(CLUSTERINGS, f"{metric} {linkage}", "clustering"),
            command("Newick", "download", {"table": "tree", "format": "nwk", **wanted}, id="export-newick"),
            command("Axioms", "download", {"table": "axioms", "format": "csv", **wanted}, id="export-axioms"),
        ),
        html.Div(
            grid(["", *SCORES.values()], [_scores(t, metric, linkage) for t in own if t.epoch == found.epoch]),
            id="taxonomy-scores",
        ),
        html.Div(className="bar"),
        html.Div(
            className="trees",
            **{"data-tree": json.dumps({title: list(map(asdict, roots)) for title, roots in drawn.items()})},
        ),
        remark(
            "✓ has the same parent in both trees, and ≠ another. A subtree shows its transitive F / its chance level."
        ),
        *map(remark, describe(found.extraction.reference, run.classes)),
        plots(
            adequacy_timeline([t for t in own if t.source == found.source], metric, linkage, view.theme),
            height=220,
        ),
        *_against(library, view, found),
        html.H2("Extract another"),
        *_request_form(library, run),
    ]


def _scores(found: Taxonomy, metric: str, linkage: str) -> list[Any]:
    row = next(row for row in found.scores if (row["metric"], row["linkage"]) == (metric, linkage))
    cells = [
        [html.B(f"{row[name]:.2f}"), f" ± {row[f'{name}_spread']:.2f}, chance {row[f'{name}_chance']:z.2f}"]
        if name in row
        else ""
        for name in SCORES
    ]
    return [SOURCES[found.source], *cells]


def _against(library: Library, view: View, found: Taxonomy) -> list[Any]:
    others: dict[str | None, str] = {None: "Choose a run", **{run: run for run in library.paths() if run != view.run}}
    parts = [html.H2("Against another run"), bar(choice(others, view.vs_run, "vs_run"))]
    if view.vs_run in (None, view.run):
        return parts
    theirs = [
        t
        for t in stored_taxonomies(library.open(view.vs_run))
        if (t.request, t.source) == (found.request, found.source)
    ]
    if not theirs:
        return [*parts, remark("That run has no taxonomy with these settings. Open it, and extract one.")]
    rows = [
        [SCORES[name], *(f"{value:.3f}" for value in difference(found, theirs[-1], name))]
        for name in ("direct_f", "transitive_f")
    ]
    caveat = (
        "Student's t-test over the clustering configurations, as in the paper. "
        "They are not independent samples, so p overstates the certainty."
    )
    return [
        *parts,
        html.Div(grid(["Mean", "This run", f"The other, epoch {theirs[-1].epoch}", "p"], rows), id="taxonomy-test"),
        remark(caveat),
    ]


def _request_form(library: Library, run: ViewedRun) -> list[Any]:
    if library.read_only:
        return [remark(READ_ONLY)]
    asked = [job for job in library.jobs() if job.spec.kind == "taxonomy" and job.target == run.path]
    form = html.Div(
        [
            choice(
                {
                    None: "Best-fitting hierarchy",
                    **{name: name for name in hierarchy_names(run.manifest.groupings)},
                },
                None,
                name="hierarchy",
            ),
            choice(
                {"fastrp": "FastRP, all epochs", "node2vec": "node2vec, last epoch"},
                "fastrp",
                name="embedding",
            ),
            choice({value: f"ρ > {value}" for value in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)}, 0.3, name="threshold"),
            command("Extract", "work", {"job": "taxonomy"}, className="primary", id="extract"),
        ],
        className="form",
    )
    return [form, *(html.P(job.message, className="warning") for job in asked[-1:] if job.state == "failed")]
