"""Images whose labels stand in a table beside them, as Kaggle's competitions have it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from confusion_atlas.datasets.catalogue import Catalogue, ImageList, catalogue_of
from confusion_atlas.datasets.folders import TRAIN_NAMES, parent_of_classes
from confusion_atlas.datasets.image_files import ids_of, image_list, images_under, is_image, is_litter, subfolders
from confusion_atlas.datasets.mismatches import likely_cause
from confusion_atlas.datasets.texts import INDEX_HEADINGS, LABEL_HEADINGS
from confusion_atlas.importers.class_files import encode_labels
from confusion_atlas.importers.metadata import FILE_HEADINGS, ID_HEADINGS, as_metadata, typed_columns
from confusion_atlas.importers.misreadings import refuse_several_labels
from confusion_atlas.importers.sheets import SUFFIXES, heading, read_columns
from confusion_atlas.runs.splits import guess_role, guess_roles, held_out_rank
from confusion_atlas.values.errors import AtlasError, listing
from confusion_atlas.values.names import composed

_IMAGE_HEADINGS = ((*FILE_HEADINGS, "imagename", "imagefile", "img", "fname"), (*ID_HEADINGS, "idcode"))
"""The second name the image only in a table that has none of the first."""
_IMAGE_FOLDERS = ("image", "images", "img", "imgs")
_UNSPLIT_TABLES = ("labels", "metadata")


@dataclass(frozen=True)
class _Split:
    """The ``rows`` of ``table`` that make up one split, indexed by their row number there."""

    name: str
    table: Path
    rows: pd.DataFrame


def has_class_folders(root: Path) -> bool:
    """Whether images lie in two or more folders whose names could be classes, unlike ``test`` or ``images``."""
    folders = subfolders(parent_of_classes(root))
    possible = [
        folder for folder in folders if not guess_role(folder.name) and folder.name.lower() not in _IMAGE_FOLDERS
    ]
    with_images = (folder for folder in possible if any(is_image(path.name) for path in folder.rglob("*")))
    return next(with_images, None) is not None and next(with_images, None) is not None


def tables_in(root: Path) -> list[Path]:
    """The table files directly within the folder."""
    return sorted(path for path in root.iterdir() if path.suffix.lower() in SUFFIXES and not is_litter(path.name))


def training_table(root: Path) -> Path | None:
    """The table of the folder that lists its training images: ``train.csv``, ``train_labels.csv`` or ``labels.csv``."""
    tables = tables_in(root)
    by_preference = [
        [table for table in tables if table.stem.lower() in TRAIN_NAMES],
        [table for table in tables if guess_role(table.stem) == "training"],
        *([table for table in tables if table.stem.lower() == name] for name in _UNSPLIT_TABLES),
    ]
    candidates = next(filter(None, by_preference), [])
    if len(candidates) > 1:
        names = listing(table.name for table in candidates)
        raise AtlasError(f"{root} has several tables that could label its images: {names}. Give one as the dataset.")
    return candidates[0] if candidates else None


def read_image_table(table: Path, other_tables: Sequence[Path], classes: list[str] | None) -> Catalogue:
    """The images that ``table`` names under its own folder, in the order of their paths, with its other columns.

    The held-out images are those of its ``split`` column, or of one of the ``other_tables``, or else a fifth.
    """
    root = table.parent
    rows = _read_rows(table)
    if rows is None:
        raise AtlasError(f"{table.name} needs a header with the columns file and label.")
    label_column = _label_column(table, rows)
    notes = [f"The labels are those in the column {label_column} of {table.name}."]
    splits = _choose_splits(_Split("train", table, rows), other_tables, label_column, notes)

    paths = images_under(root)
    if not paths:
        raise AtlasError(f"{root} holds no images. Put {table.name} beside the images that it names, or their folder.")
    path_of = dict(zip(ids_of(root, paths), paths, strict=True))
    parts = [_by_image(split, label_column, list(path_of)) for split in splits]
    listed = pd.concat(parts).fillna("")
    if listed.index.has_duplicates:
        twice = listed.index[listed.index.duplicated()][0]
        raise AtlasError(f"The image {twice} is listed for training and as held out. Remove one of its rows.")
    refuse_several_labels(listed[label_column].unique().tolist(), classes, table.name)
    labels, classes = encode_labels(listed.pop(label_column), classes)
    if len(classes) < 2:
        raise AtlasError(f"Every image of {table.name} has the label {classes[0]}. At least two classes are needed.")

    def images_of(rows: slice) -> ImageList:
        return image_list(root, [path_of[id_] for id_ in listed.index[rows]], labels[rows])

    train = images_of(slice(len(parts[0])))
    val = images_of(slice(len(parts[0]), None)) if len(parts) > 1 else None
    notes += _unlisted_notes(list(path_of), listed.index)
    catalogue = catalogue_of(str(root.resolve()), classes, train, val, notes)
    return replace(catalogue, metadata=as_metadata(typed_columns(listed)))


def _read_rows(table: Path) -> pd.DataFrame | None:
    """The table, with the column that names the images called ``file``. ``None`` if it has no such column."""
    for headings in _IMAGE_HEADINGS:
        if (rows := read_columns(table, {"file": headings}, ["file"])) is not None:
            rows = rows.drop(columns=list(INDEX_HEADINGS), errors="ignore")
            if rows.columns.has_duplicates:
                twice = rows.columns[rows.columns.duplicated()][0]
                raise AtlasError(f"Two columns of {table.name} are called {twice!r}. Rename one.")
            return rows
    return None


def _label_column(table: Path, rows: pd.DataFrame) -> str:
    """The name of the column that has a label's heading, or of the only column beside the files."""
    columns = [str(name) for name in rows.columns.drop("file")]
    by_preference = [[name for name in columns if heading(name) in headings] for headings in LABEL_HEADINGS]
    candidates = next(filter(None, by_preference), columns)
    if len(candidates) != 1:
        raise AtlasError(
            f"It is unclear which column of {table.name} holds the classes: {listing(candidates or ['file'])}. "
            "Call that column label, and give no other a name such as class or target."
        )
    return candidates[0]


def _choose_splits(whole: _Split, other_tables: Sequence[Path], label_column: str, notes: list[str]) -> list[_Split]:
    """The training split, and the held-out one if any has labels. What is passed over is added to ``notes``."""
    train, others = _divide_by_split_column(whole)
    for table in other_tables:
        if guess_role(table.stem) == "held_out":
            rows = _read_rows(table)
            others.append(_Split(table.stem, table, pd.DataFrame() if rows is None else rows))

    labelled = {}
    for split in others:
        columns = {name: label_column for name in split.rows.columns if heading(name) == heading(label_column)}
        rows = split.rows.rename(columns=columns)
        # A competition's test set has no labels, or the same placeholder in every row.
        if guess_role(split.name) == "held_out" and label_column in rows and rows[label_column].nunique() > 1:
            labelled[split.name] = replace(split, rows=rows)
    roles = guess_roles(labelled)
    chosen = max(labelled, key=lambda name: held_out_rank(name, roles), default=None)
    if unused := [split.name or "(blank)" for split in others if split.name != chosen]:
        reason = f"since {chosen} is the held-out one" if chosen else "since none is a held-out split with labels"
        notes.append(f"These splits are not used, {reason}: {listing(unused)}.")
    return [train] if chosen is None else [train, labelled[chosen]]


def _divide_by_split_column(whole: _Split) -> tuple[_Split, list[_Split]]:
    """The training rows and the other splits. A column of splits counts only if one of them is called training."""
    column = next((name for name in whole.rows.columns if heading(name) == "split"), None)
    roles = guess_roles(whole.rows[column].unique()) if column else {}
    if "training" not in roles.values():
        return whole, []
    names = whole.rows[column]
    rows = whole.rows.drop(columns=column)
    others = [_Split(name, whole.table, rows[names == name]) for name, role in roles.items() if role != "training"]
    return replace(whole, rows=rows[names.map(roles) == "training"]), others


def _by_image(split: _Split, label_column: str, ids: list[str]) -> pd.DataFrame:
    """The split's other columns, indexed by the id of each row's image and sorted by it."""
    rows = split.rows.drop_duplicates()
    if (blank := rows[label_column] == "").any():
        raise AtlasError(f"Row {blank.idxmax()} of {split.table.name} has no label. Fill it in or remove the row.")
    names = [name.replace("\\", "/").removeprefix("./") for name in rows["file"]]
    images = pd.Index(_images_named(names, ids, split), dtype=object)
    if images.has_duplicates:
        second = np.argmax(images.duplicated())
        raise AtlasError(
            f"Row {rows.index[second]} of {split.table.name} names {images[second]} a second time. Keep one row for "
            "each image: several labels or boxes in an image have no confusion matrix."
        )
    return rows.drop(columns="file").set_axis(images).sort_index()


def _images_named(names: list[str], ids: list[str], split: _Split) -> list[str]:
    """The id of the one image that each name means. A name that means none, or several, is refused."""
    # train/ and test/ may both have a 1.png, so a split with a folder of its own looks only there for a bare name.
    finder = _ImageFinder(ids)
    in_own_folder = _ImageFinder([id_ for id_ in ids if _is_folder_of(id_.rpartition("/")[0], split.name)])
    if not any(map(in_own_folder.candidates, names)):
        in_own_folder = finder
    candidates = [finder.candidates(name) if "/" in name else in_own_folder.candidates(name) for name in names]

    unmatched = [name for name, images in zip(names, candidates, strict=True) if len(images) != 1]
    if not unmatched:
        return [images[0] for images in candidates]
    several = candidates[names.index(unmatched[0])]
    if several:
        cause = f"{unmatched[0]} could be {several[0]} or {several[1]}. Give the whole path."
    else:
        cause = likely_cause(unmatched, ids) or f"The images are called {listing(ids[:2])}. Mend or remove those rows."
    raise AtlasError(
        f"{len(unmatched):,} of the {len(names):,} rows of {split.table.name} name no single image under "
        f"{split.table.parent}, such as {listing(unmatched[:3])}. {cause}"
    )


def _is_folder_of(folder: str, split: str) -> bool:
    """Whether both names state the same kind of split, as ``valid_images`` and ``val`` do and ``test`` does not."""
    top_folder = folder.partition("/")[0]
    return _kind_of_split(top_folder) == _kind_of_split(split)


@lru_cache
def _kind_of_split(name: str) -> int:
    return held_out_rank(name, guess_roles([name]))[0]


class _ImageFinder:
    """Finds images by a path that may lack its first folders or its extension, or have further folders in front."""

    def __init__(self, ids: list[str]) -> None:
        self._by_path = {composed(id_): id_ for id_ in ids}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in self._by_path:
            self._by_stem[_without_extension(path).rpartition("/")[2]].append(path)

    def candidates(self, name: str) -> list[str]:
        """The ids of the images that the name could mean."""
        if name in self._by_path:
            return [self._by_path[name]]
        ids = []
        for path in self._by_stem.get(_without_extension(name).rpartition("/")[2], ()):
            comparable = path if is_image(name) else _without_extension(path)
            if f"/{comparable}".endswith(f"/{name}") or name.endswith(f"/{comparable}"):
                ids.append(self._by_path[path])
        return ids


def _without_extension(name: str) -> str:
    return name.rpartition(".")[0] if is_image(name) else name


def _unlisted_notes(ids: list[str], listed: pd.Index) -> list[str]:
    """A note, where images without a row lie in the same folders as those with one."""
    listed_ids = set(listed)
    folders = {id_.rpartition("/")[0] for id_ in listed_ids}
    unlisted = [id_ for id_ in ids if id_ not in listed_ids and id_.rpartition("/")[0] in folders]
    if not unlisted:
        return []
    return [f"Images that are in no split were left out ({len(unlisted):,}), such as {listing(unlisted[:2])}."]
