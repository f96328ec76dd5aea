"""Corrected label tables, as analyze and train read them."""

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

from audited import decide
from confusion_atlas import AtlasError, analyze, open_run
from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.loaders import prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.datasets.texts import prepare_texts
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.specs import Options, TrainingSpec
from worlds import files_of

CPU = torch.device("cpu")
ONE_PROBE = {"lambdas": [1], "keep_features": False, "thumbnails_mb": 0}
TABLE = """split,sample,label,decision
train,train/a_top/train0000.png,i_bag,relabel
train,train/a_top/train0001.png,,drop
train,train/a_top/train0002.png,a_top,keep
val,val/a_top/test0000.png,g_shirt,relabel
"""


@pytest.fixture(scope="module")
def data(world):
    return prepare_images(find_images(str(world.data)), Preprocessing())


def dropped(data):
    return {sample.id: sample.split for sample in data.left_out if sample.decision == "drop"}


def table(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_text(text, encoding=encoding)
    return folder / "labels.csv"


def test_an_analysis_takes_the_corrected_labels_and_leaves_the_dataset_alone(world, tmp_path):
    before = files_of(world.data)
    quick = {"checkpoints": world.checkpoints / "epoch_3.pth", "layers": ["third"], **ONE_PROBE}
    said = world.analyze(tmp_path / "run", labels=table(tmp_path, TABLE), **quick)
    run = RunFolder(tmp_path / "run")
    labels = pd.concat(run.samples(split).to_pandas() for split in run.listed_splits).set_index("id")["true"]
    assert len(labels) == 599 and "train/a_top/train0001.png" not in labels
    assert labels[["train/a_top/train0000.png", "train/a_top/train0003.png", "val/a_top/test0000.png"]].tolist() == [
        8,
        0,
        6,
    ]
    assert "labels.csv changes 2 labels and drops 1 sample." in said.notes
    assert files_of(world.data) == before
    with pytest.raises(AtlasError, match="another dataset"):
        world.analyze(tmp_path / "run", **quick)


def test_a_training_learns_from_the_corrected_labels(world, tmp_path):
    options = Options(device="cpu", labels=table(tmp_path, TABLE))
    images = Trainer(TrainingSpec(out=tmp_path / "out", data=str(world.data), width=4, options=options))._loop.images
    assert images.labels[:2].tolist() == [8, 0] and len(images.labels) == 399


def test_images_stay_with_their_labels_when_one_is_dropped(data, tmp_path):
    saved = TABLE.replace(",", ";").replace("\n", "\r\n").replace("train/a_top/", "train\\a_top\\")
    corrected = relabelled(data, table(tmp_path, saved, "utf-8-sig"))
    assert torch.equal(next(corrected.train.batches(3, CPU)), next(data.train.batches(4, CPU))[[0, 2, 3]])


def test_a_live_dataset_is_corrected_by_row_and_formula_like_names_come_back(tmp_path):
    samples = TensorDataset(torch.arange(12.0)[:, None], torch.arange(12) % 2)
    data = prepare_loaders(samples, samples, torch.nn.Linear(1, 2), ["=a", "NA"], None)
    text = "sample,label,decision\ntrain/0,NA,\ntrain/1,'=a,\ntrain/2,,drop\ntrain/99,NA,\n"
    corrected = relabelled(data, table(tmp_path, text))
    assert corrected.train.labels[:3].tolist() == [1, 0, 1]
    assert next(corrected.train.batches(64, CPU))[:3, 0].tolist() == [0, 1, 3]
    assert "1 rows of labels.csv have no decision and name no sample, such as train/99." in corrected.notes


@pytest.mark.filterwarnings("ignore:The last checkpoint")
def test_rounds_of_review_add_up_with_the_metadata_s_ids_and_two_classes_of_one_name(tmp_path):
    samples = TensorDataset(torch.randn(30, 2), torch.arange(30) % 3)
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Linear(4, 3))
    tables = {split: pd.DataFrame({"id": [f"{split} no. {row}" for row in range(30)]}) for split in ("train", "val")}
    given = {"val": TensorDataset(*samples.tensors), "classes": ["crane", "crane", "duck"], "metadata": tables}
    file = None
    for number, choices in enumerate([{"train no. 2": 0, "train no. 3": "drop"}, {}, {}]):
        run = RunFolder(analyze(model, None, samples, tmp_path / str(number), labels=file, **given, **ONE_PROBE).path)
        decide(run.path, {index_samples(run).by_id[id_]: choice for id_, choice in choices.items()})
        (file := tmp_path / "labels.csv").write_bytes(table_bytes(open_run(run.path).table("labels"), ".csv"))
    labels = pd.Series(index_samples(run).labels, index_samples(run).ids)
    assert len(labels) == 59 and "train no. 3" not in labels
    assert labels[["train no. 1", "train no. 2", "train no. 5"]].tolist() == [1, 0, 2]
    decisions = pd.read_csv(file, index_col="sample")["decision"].dropna()
    assert decisions.to_dict() == {"train no. 2": "keep", "train no. 3": "drop"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,class\ntrain0000.png,a_top\n", "columns sample and label"),
        ("sample,label\nother.png,a_top\n", "names none of the samples"),
        ("sample,label\ntrain0000.png,a_tpo\n", "Row 2 of labels.csv: There is no class 'a_tpo'"),
        ("sample,label\ntrain0000.png,\n", "Row 2 of labels.csv has no label"),
        ("sample,label\ntrain0000.png,a_top\ntrain0000.png,i_bag\n", "several labels"),
        ("sample,label,decision\ntrain0000.png,a_top,delete\n", "Row 2 of labels.csv has the decision 'delete'"),
        ("sample,label\ntrain0000.png,a_top\nother.png,a_top\n", "1 of the 2 decisions .* other.png.* another dataset"),
        ("sample,label\ntrain0000.png,a_top\ntrain0001.jpg,a_top\n", "train0001.png, so the extensions differ"),
        ("sample,label\ntrain/A_top/train0000.png,a_top\n", "the letter case differs"),
        ("sample,label\ntrain/i_bag/train0000.png,a_top\n", "train/a_top/train0000.png, so the folders differ"),
        ("sample,label\ntrain/a_top/train0000.png,a_top\ntrain0000.png,i_bag\n", "another row names it too"),
    ],
)
def test_a_mistake_in_the_table_is_named(data, tmp_path, text, message):
    with pytest.raises(AtlasError, match=message):
        relabelled(data, table(tmp_path, text))


def test_confirmed_samples_are_counted_through_both_splits_after_the_drops(data, tmp_path):
    undecided = "train,train0003.png,a_top,disputed\ntrain,train0004.png,i_bag,\ntrain,gone.png,a_top,disputed\n"
    corrected = relabelled(data, table(tmp_path, TABLE.replace("keep", "Keep") + undecided))
    assert corrected.confirmed == [0, 1, 399] and dropped(corrected) == {"train/a_top/train0001.png": "train"}
    assert corrected.train.labels[:5].tolist() == [8, 0, 0, 8, 0]
    assert relabelled(data, table(tmp_path, "sample,label\ntrain0000.png,i_bag\n")).confirmed == []


def items(ids):
    return [{"x": torch.tensor([float(row)]), "label": row % 2, "id": id_} for row, id_ in enumerate(ids)]


def read(train, val, max_samples=None):
    return prepare_loaders(train, val, torch.nn.Linear(1, 2), ["no", "yes"], max_samples)


@pytest.mark.parametrize("max_samples", [None, 30])
def test_ids_that_a_spreadsheet_saved_as_numbers_are_refused(max_samples, tmp_path):
    data = read(items([f"{number:05}" for number in range(0, 20_000, 100)]), None, max_samples)
    text = "sample,label,decision\n" + "".join(f"{number},,drop\n" for number in range(100, 20_000, 1000))
    message = "10 of the 20 decisions .* such as 100, 1100, 2100.* has 100 where the dataset has 00100.* leading zeros"
    with pytest.raises(AtlasError, match=message):
        relabelled(data, table(tmp_path, text))
    with pytest.raises(AtlasError, match="lose their last digits"):
        relabelled(data, table(tmp_path, "sample,label\n10000,no\n1.23457E+15,no\n"))


def test_ids_match_in_the_form_that_a_table_gives_them_back(tmp_path):
    ids = ["cafe\u0301", " padded ", "back\\slash", "d", "e", "f"]
    text = "sample,label,decision\n" + "".join(f"{id_},,drop\n" for id_ in ids[:3])
    corrected = relabelled(read(items(ids), items("vw")), table(tmp_path, text))
    assert corrected.train.ids == ids[3:] and list(dropped(corrected)) == ids[:3]


class Stream(IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


def tokenizer(texts, **options):
    return {"input_ids": torch.ones(len(texts), 1)}


tokenizer.pad_token_id = tokenizer.pad_token_type_id = 0
tokenizer.padding_side = "right"
tokenizer.model_max_length = 8
ROWS = TensorDataset(torch.arange(40.0)[:, None], torch.arange(40) % 2)
TRAIN_IDS, VAL_IDS = ([f"{letter}{row}" for row in range(40)] for letter in "tv")
LOADERS = {
    "rows": (ROWS, ROWS),
    "no validation": (ROWS, None),
    "two validation loaders": (ROWS, [DataLoader(ROWS, sampler=range(start, 40, 2)) for start in (0, 1)]),
    "own ids": (items(TRAIN_IDS), items(VAL_IDS)),
    "ids that both splits have": (items(TRAIN_IDS), items(TRAIN_IDS)),
    "an id that comes twice": (items(["t39", *TRAIN_IDS[1:]]), items(VAL_IDS)),
    "stream": (DataLoader(Stream(ROWS), 4), DataLoader(Stream(ROWS), 4)),
    "stream with ids": (DataLoader(Stream(items(TRAIN_IDS)), 4), DataLoader(Stream(items(VAL_IDS)), 4)),
    "ids from metadata": (ROWS, TensorDataset(*ROWS.tensors)),
}


def prepared(kind, world, folder, max_samples):
    if kind in LOADERS:
        return read(*LOADERS[kind], max_samples)
    if kind == "folder":
        return prepare_images(find_images(str(world.data)), Preprocessing(), max_samples)
    if kind == "image folder dataset":
        images = torchvision.datasets.ImageFolder(world.data / "val", torchvision.transforms.ToTensor())
        train, val = (Subset(images, range(start, 200, 5)) for start in (0, 1))
        return prepare_loaders(train, val, torch.nn.Flatten(), None, max_samples)
    for split in ("train", "val"):
        texts = pd.DataFrame({"text": TRAIN_IDS, "label": ["no", "yes"] * 20, "id": range(40)})
        texts.iloc[:, : 3 if kind == "texts with ids" else 2].to_csv(folder / f"{split}.csv", index=False)
    return prepare_texts(folder, tokenizer, None, None, max_samples)


@pytest.mark.parametrize("kind", [*LOADERS, "folder", "image folder dataset", "texts", "texts with ids"])
def test_a_review_of_the_whole_dataset_applies_to_a_part_of_it(kind, world, tmp_path):
    """The table drops every third sample and gives the others the last class."""
    whole, part = (prepared(kind, world, tmp_path, max_samples) for max_samples in (None, 12))
    ids, tables = whole.train.ids + whole.val.ids, None
    if kind == "ids from metadata":
        ids, tables = (
            TRAIN_IDS + VAL_IDS,
            {"train": pd.DataFrame({"id": TRAIN_IDS}), "val": pd.DataFrame({"id": VAL_IDS})},
        )
    decisions = np.where(np.arange(len(ids)) % 3 == 0, "drop", "relabel")
    text = pd.DataFrame({"sample": ids, "label": whole.classes[-1], "decision": decisions}).to_csv(index=False)

    corrected = relabelled(part, table(tmp_path, text), tables)
    labels = np.concatenate([corrected.train.labels, corrected.val.labels])
    assert set(labels) == {len(whole.classes) - 1} and corrected.confirmed == list(range(len(labels)))
    assert len(labels) < len(part.train.ids + part.val.ids) < len(ids)
    assert len(dropped(corrected)) == len(ids[::3])
    assert not set(dropped(corrected)) & {*corrected.train.ids, *corrected.val.ids}
    if kind != "an id that comes twice":  # which the part may not have twice, so that it goes by the items' ids
        assert set(dropped(corrected)) == set(ids[::3])

    with pytest.raises(AtlasError, match=f"1 of the {len(ids) + 1} decisions .* such as train/999"):
        relabelled(part, table(tmp_path, text + "train/999,,drop\n"), tables)


def test_a_table_may_name_only_samples_that_are_not_in_use(tmp_path):
    part = read(ROWS, [ROWS, ROWS], 4)
    unused = [id_ for id_ in ("train/0", "train/2", "val2/2") if id_ not in part.train.ids + part.val.ids]
    corrected = relabelled(
        part, table(tmp_path, "sample,label,decision\n" + "".join(f"{id_},,drop\n" for id_ in unused))
    )
    assert dropped(corrected) == {id_: id_.partition("/")[0] for id_ in unused} and len(unused) == 3
    assert corrected.fingerprint == part.fingerprint and "3 further decisions" in corrected.notes[-1]


def test_the_end_of_a_path_must_be_unambiguous_in_the_whole_dataset(tmp_path):
    train = items([f"{folder}/{row}.png" for folder in ("cat", "dog") for row in range(20)])
    part = read(train, items(VAL_IDS), 2)
    name = part.train.ids[0].partition("/")[2]
    with pytest.raises(AtlasError, match=f"{name} could be cat/{name} or dog/{name}"):
        relabelled(part, table(tmp_path, f"sample,label\n{name},no\n"))
