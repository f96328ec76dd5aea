"""The folders of matrices that the GRAPHIC authors' code writes."""

import re
from pathlib import Path

from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import FrameKey

_NAME = re.compile(
    r"epoch[_-]?(?P<epoch>\d+).*_iteration_(?P<seed>\d+)_"
    r"(?:(?:.*?_)??(?P<block>layer\d+|block_\d+)|(?P<layer>.+))_use_(?P<split>\w+)set\.npy$"
)
_ALPHA = re.compile(r"alpha_(0(?:\.\d+)?|1(?:\.0*)?)")
# The names say nothing else of depth: a network's stem comes first, then its blocks, its pooling and its head.
_STAGES = (
    (r".*embed.*|stem|conv1", -3),
    ("bn1|relu", -2),
    ("maxpool", -1),
    (".*pool|norm", 1),
    ("fc|head|classifier", 2),
)


def find_matrices(folder: Path) -> tuple[dict[FrameKey, Path], list[str]]:
    """The matrices below ``folder`` by depth, and a note on those that are named otherwise. An iteration is a seed."""
    files: dict[FrameKey, Path] = {}
    others = []
    for path in sorted(folder.resolve().rglob("[!.]*.npy")):
        name = _NAME.search(path.name)
        lambdas = [match[1] for part in path.parent.parts if (match := _ALPHA.fullmatch(part))]
        if name and lambdas:
            layer = name["block"] or name["layer"]
            key = FrameKey(int(name["epoch"]), layer, float(lambdas[-1]), name["split"], int(name["seed"]))
            if key in files:
                raise AtlasError(f"{files[key]} and {path} are both {key}. Import each model's folder on its own.")
            files[key] = path
        else:
            others.append(path.name)
    by_depth = dict(sorted(files.items(), key=lambda item: _depth(item[0].layer)))
    note = f"These files were left out, since their names give no epoch, layer, split and λ: {listing(others, 3)}."
    return by_depth, [note] if others else []


def _depth(layer: str) -> tuple[int, object]:
    """A sort key that puts layers in the order in which a network runs them."""
    stage = next((stage for names, stage in _STAGES if re.fullmatch(names, layer.removeprefix("block_"))), 0)
    return stage, natural_order(layer + "~")  # layer2 ends after layer2.0
