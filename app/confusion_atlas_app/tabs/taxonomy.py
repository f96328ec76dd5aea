"""The extracted taxonomy beside its reference."""

import json
from dataclasses import asdict
from typing import Any

import pandas as pd
from dash import html

from confusion_atlas.figures.style import Figure
from confusion_atlas.taxonomy.adequacy import CONFIGURATIONS
from confusion_atlas.taxonomy.adequacy_figure import adequacy_timeline
from confusion_atlas.taxonomy.references import WORDNET, describe, hierarchy_names, hierarchy_title
from confusion_atlas.taxonomy.stored import Taxonomy, difference, require_taxonomies, stored_taxonomies
from confusion_atlas.taxonomy.tree_figure import tree
from confusion_atlas.taxonomy.trees import Node, Trees
from confusion_atlas.values.errors import has_extra
from confusion_atlas_app.components import bar, choice, command, form, form_choice, grid, plots, remark, term, warning
from confusion_atlas_app.panel import Context, Tab
from confusion_atlas_app.panels.jobs import READ_ONLY

CLUSTERINGS = {f"{metric} {linkage}": f"{linkage} linkage, {metric}" for metric, linkage in CONFIGURATIONS}
SOURCES = {"coactivation": "From co-activation", "confusion": "From confusions"}
SCORES = {"direct_f": "Direct F", "transitive_f": "Transitive F", "similarity_correlation": "ρ with path similarity"}
EMBEDDINGS = {"fastrp": "FastRP, all epochs", "node2vec": "node2vec, last epoch"}
EXTRAS = {WORDNET: "nltk", "node2vec": "gensim"}
KEY = "✓ has the same parent in both trees, and ≠ another. A subtree shows its transitive F / its chance."


def _chosen(context: Context) -> Taxonomy:
    state, taxonomies = context.state, require_taxonomies(context.plain_run)
    return max(
        taxonomies,
        key=lambda each: (
            each.request == state.taxonomy,
            each.request == taxonomies[0].request,
            each.source == state.source,
            -abs(each.epoch - (state.epoch or 0)),
        ),
    )


def _clustering(context: Context) -> str:
    return context.state.clustering if context.state.clustering in CLUSTERINGS else next(iter(CLUSTERINGS))


def chosen_trees(context: Context) -> Trees:
    found = _chosen(context)
    return Trees(found.vectors(), found.reference, context.plain_run.classes, *_clustering(context).split())


def _roots(context: Context) -> dict[str, list[Node]]:
    found, trees = _chosen(context), chosen_trees(context)
    return {
        f"Extracted in epoch {found.epoch}": trees.roots(True),
        f"Reference: {hierarchy_title(found.extraction.reference.name)}": trees.roots(False),
    }


def trees_as_json(context: Context) -> str:
    """The extracted tree and the reference, by their titles, as assets/shell/trees.mjs reads them."""
    return json.dumps({title: list(map(asdict, roots)) for title, roots in _roots(context).items()})


def _settings(found: Taxonomy) -> str:
    extraction = found.extraction
    return f"{hierarchy_title(extraction.reference.name)}, {extraction.embedding}, ρ > {extraction.threshold:g}"


def _render(context: Context) -> list[Any]:
    run, state = context.plain_run, context.state
    taxonomies = stored_taxonomies(run)
    if not taxonomies:
        intro = "Cluster the classes into a tree by what the network has learnt, and score it against a hierarchy."
        return [html.H3("No taxonomy yet"), remark(intro), *_status(context), *_request_form(context)]
    found = _chosen(context)
    metric, linkage = _clustering(context).split()
    own = [each for each in taxonomies if each.request == found.request]
    nearest = f"There is no such taxonomy of epoch {state.epoch}. The nearest, of epoch {found.epoch}, is shown."
    return [
        bar(
            choice({each.request: _settings(each) for each in taxonomies}, found.request, "taxonomy", "Taxonomy"),
            choice({each.source: SOURCES[each.source] for each in own}, found.source, "source", "Source"),
            choice(CLUSTERINGS, _clustering(context), "clustering", "Clustering"),
            command("Newick", "export", {"what": "tree", "format": "nwk"}, id="export-newick"),
        ),
        *_status(context),
        *([] if state.epoch in (None, found.epoch) else [warning(nearest)]),
        html.Div(_scores_table(context), id="taxonomy-scores"),
        html.Div(className="trees", **{"data-tree": trees_as_json(context)}),
        remark(KEY),
        *map(remark, describe(found.extraction.reference, run.classes)),
        *_timeline([each for each in own if each.source == found.source], metric, linkage, context.theme),
        *_against(context, found),
        html.H2("Extract another"),
        *_request_form(context),
    ]


def _timeline(taxonomies: list[Taxonomy], metric: str, linkage: str, theme: str) -> list[Any]:
    return [plots(adequacy_timeline(taxonomies, metric, linkage, theme), height=220)] if len(taxonomies) > 1 else []


def scores_by_source(context: Context) -> dict[str, list[tuple[str, str]]]:
    """For each source of the chosen taxonomy, the texts of each of ``SCORES``: its value, and its spread and chance."""
    chosen = _chosen(context)
    clustering = _clustering(context).split()

    def texts(scores: dict[str, Any], name: str) -> tuple[str, str]:
        if name not in scores:
            return "", ""
        return f"{scores[name]:.2f}", f" ± {scores[f'{name}_spread']:.2f}, chance {scores[f'{name}_chance']:z.2f}"

    rows = {}
    for taxonomy in stored_taxonomies(context.plain_run):
        if (taxonomy.request, taxonomy.epoch) == (chosen.request, chosen.epoch):
            scores = next(row for row in taxonomy.scores if [row["metric"], row["linkage"]] == clustering)
            rows[SOURCES[taxonomy.source]] = [texts(scores, name) for name in SCORES]
    return rows


def _scores_table(context: Context) -> html.Table:
    rows = [
        [source, *([html.B(value), rest] for value, rest in cells)]
        for source, cells in scores_by_source(context).items()
    ]
    return grid(["", *(term(title, name) for name, title in SCORES.items())], rows)


def _against(context: Context, found: Taxonomy) -> list[Any]:
    library, state = context.library, context.state
    others: dict[str | None, str] = {run: run for run in library.paths() if run != state.run}
    if not others:
        return []
    parts = [
        html.H2("Against another run"),
        bar(choice({None: "Choose a run", **others}, state.vs_run, "vs_run", "Run")),
    ]
    if state.vs_run not in others:
        return parts
    stored = stored_taxonomies(library.open(state.vs_run))
    theirs = [each for each in stored if (each.request, each.source) == (found.request, found.source)]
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
    head = ["Mean", "This run", f"The other, epoch {theirs[-1].epoch}", "p"]
    return [*parts, html.Div(grid(head, rows), id="taxonomy-test"), remark(caveat)]


def _status(context: Context) -> list[Any]:
    jobs = [job for job in context.library.jobs(context.plain_run) if job.spec.kind == "taxonomy"]
    if jobs and jobs[-1].active:
        return [remark("Extracting… The taxonomy appears here by itself.")]
    return [warning(job.message) for job in jobs[-1:] if job.state == "failed"]


def _request_form(context: Context) -> list[Any]:
    if context.library.read_only:
        return [remark(READ_ONLY)]
    lacking = {name: extra for name, extra in EXTRAS.items() if not has_extra(extra)}

    def offered(titles: dict[Any, str], chosen: str | None, name: str) -> html.Div:
        titles |= {key: f"{titles[key]} (pip install {extra})" for key, extra in lacking.items() if key in titles}
        return form_choice(titles, chosen, name, disabled_options=lacking)

    hierarchies = {name: hierarchy_title(name) for name in hierarchy_names(context.plain_run.manifest.groupings)}
    return [
        form(
            offered({None: "Best-fitting hierarchy", **hierarchies}, None, "hierarchy"),
            offered(dict(EMBEDDINGS), "fastrp", "embedding"),
            form_choice({value: f"ρ > {value}" for value in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)}, 0.3, "threshold"),
            command("Extract", "work", {"job": "taxonomy"}, className="primary", id="extract"),
        )
    ]


def _figures(context: Context) -> list[Figure]:
    return [tree(roots, title, context.theme) for title, roots in _roots(context).items()]


def _axioms(context: Context) -> pd.DataFrame:
    return pd.DataFrame(chosen_trees(context).axioms(), columns=["subclass", "superclass", "in_reference"])


def _caption(context: Context) -> str:
    found = _chosen(context)
    parts = [context.state.run, f"epoch {found.epoch}", _settings(found), SOURCES[found.source].lower()]
    return " · ".join([*map(str, parts), CLUSTERINGS[_clustering(context)]])


TAB = Tab(
    name="taxonomy",
    title="Taxonomy",
    inputs=("run", "epoch", "theme", "taxonomy", "source", "clustering", "vs_run"),
    news=("revision", "runs", "finished"),
    render=_render,
    figures=_figures,
    table=_axioms,
    caption=_caption,
)
