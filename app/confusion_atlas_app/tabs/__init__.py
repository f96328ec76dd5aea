"""The tabs, a file each, in the header's order."""

from dataclasses import replace

from confusion_atlas_app.tabs import (
    classes,
    compare,
    flow,
    graph,
    heatmap,
    matrix,
    probes,
    review,
    samples,
    scores,
    slices,
    taxonomy,
)

TABS = {
    module.TAB.name: replace(module.TAB, when={"tab": [module.TAB.name]})
    for module in (graph, matrix, classes, samples, review, slices, scores, heatmap, flow, probes, compare, taxonomy)
}
