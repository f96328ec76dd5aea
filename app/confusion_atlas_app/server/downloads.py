"""The files that the page offers."""

import pandas as pd

from confusion_atlas.exporters.catalogue import frame_bytes
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.results import tables
from confusion_atlas_app.library import Library
from confusion_atlas_app.panels.compare import comparison_of
from confusion_atlas_app.panels.taxonomy import chosen_trees
from confusion_atlas_app.state import View


def download(library: Library, view: View, table: str | None, suffix: str) -> bytes:
    run = library.open(view.run)
    if table is None:
        return frame_bytes(run, view.key_in(run), suffix, view.detection)
    if table == "tree":
        return chosen_trees(run, view).newick().encode()
    if table == "axioms":
        found = pd.DataFrame(chosen_trees(run, view).axioms(), columns=["subclass", "superclass", "in_reference"])
    else:
        found = comparison_of(library, view)[0].table() if table == "changes" else tables.table(run, table)
    return table_bytes(found, suffix)
