"""The folders of matrices that the GRAPHIC authors' code writes."""

import re
from pathlib import Path

from confusion_atlas.importers.class_files import natural_order
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.frames import FrameKey

_NAME = re.compile(r"epoch[_-]?(\d+).*_iteration_(\d+)_(?:(?:.*?_)??(layer\d+|block_\d+)|(.+))_use_(\w+)set\.npy$")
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
    found: dict[FrameKey, Path] = {}
    others = []
    for path in sorted(folder.resolve().rglob("[!.]*.npy")):
        name = _NAME.search(path.name)
        alpha = next(filter(None, map(_ALPHA.fullmatch, reversed(path.parent.parts))), None)
        if name and alpha:
            key = FrameKey(int(name[1]), name[3] or name[4], float(alpha[1]), name[5], int(name[2]))
            if key in found:
                raise AtlasError(f"{found[key]} and {path} are both {key}. Import each model's folder on its own.")
            found[key] = path
        else:
            others.append(path.name)
    note = f"These files were left out, since their names give no epoch, layer, split and λ: {listing(others, 3)}."
    return dict(sorted(found.items(), key=lambda item: _depth(item[0].layer))), [note] * bool(others)


def _depth(layer: str) -> tuple[int, object]:
    stage = next((stage for names, stage in _STAGES if re.fullmatch(names, layer.removeprefix("block_"))), 0)
    return stage, natural_order(layer + "~")  # layer2 ends after layer2.0
