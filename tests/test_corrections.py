"""Corrected label tables, as analyze and train read them."""

import pandas as pd
import pytest
import torch
from torch.utils.data import TensorDataset

from audited import decide
from confusion_atlas import AtlasError, analyze, open_run
from confusion_atlas.datasets.corrections import relabelled
from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.loaders import prepare_loaders
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.sample_index import index_samples
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.specs import Options, TrainingSpec
from worlds import files_of

CPU = torch.device("cpu")
TABLE = """split,sample,label,decision
train,train/a_top/train0000.png,i_bag,relabel
train,train/a_top/train0001.png,,drop
train,train/a_top/train0002.png,a_top,keep
val,val/a_top/test0000.png,g_shirt,relabel
"""


@pytest.fixture(scope="module")
def data(world):
    return prepare_images(find_images(str(world.data)), Preprocessing())


def table(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_text(text, encoding=encoding)
    return folder / "labels.csv"


def test_an_analysis_takes_the_corrected_labels_and_leaves_the_dataset_alone(world, tmp_path):
    before = files_of(world.data)
    said = world.analyze(tmp_path / "run", labels=table(tmp_path, TABLE), checkpoints=world.checkpoints / "epoch_3.pth")
    run = RunFolder(tmp_path / "run")
    labels = pd.concat(run.samples(split).to_pandas() for split in run.listed_splits).set_index("id")["true"]
    assert len(labels) == 599 and "train/a_top/train0001.png" not in labels
    assert labels[["train/a_top/train0000.png", "train/a_top/train0003.png", "val/a_top/test0000.png"]].tolist() == [
        8,
        0,
        6,
    ]
    assert "labels.csv changes 2 labels and drops 1 samples." in said.notes
    assert files_of(world.data) == before
    with pytest.raises(AtlasError, match="another dataset"):
        world.analyze(tmp_path / "run")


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
    assert "1 rows of labels.csv name no sample in use, such as train/99." in corrected.notes


@pytest.mark.filterwarnings("ignore:The last checkpoint")
def test_rounds_of_review_add_up_with_the_metadata_s_ids_and_two_classes_of_one_name(tmp_path):
    samples = TensorDataset(torch.randn(30, 2), torch.arange(30) % 3)
    model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Linear(4, 3))
    tables = {split: pd.DataFrame({"id": [f"{split} no. {row}" for row in range(30)]}) for split in ("train", "val")}
    given = {"val": TensorDataset(*samples.tensors), "classes": ["crane", "crane", "duck"], "metadata": tables}
    file = None
    for number, choices in enumerate([{"train no. 2": 0, "train no. 3": "drop"}, {}, {}]):
        run = RunFolder(analyze(model, None, samples, tmp_path / str(number), labels=file, **given).path)
        decide(run.path, {index_samples(run).by_id[id_]: choice for id_, choice in choices.items()})
        (file := tmp_path / "labels.csv").write_bytes(table_bytes(open_run(run.path).table("labels"), ".csv"))
    labels = pd.Series(index_samples(run).labels, index_samples(run).ids)
    assert len(labels) == 59 and "train no. 3" not in labels
    assert labels[["train no. 1", "train no. 2", "train no. 5"]].tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,class\ntrain0000.png,a_top\n", "columns sample and label"),
        ("sample,label\nother.png,a_top\n", "names none of the samples"),
        ("sample,label\ntrain0000.png,a_tpo\n", "Row 2 of labels.csv: There is no class 'a_tpo'"),
        ("sample,label\ntrain0000.png,\n", "Row 2 of labels.csv has no label"),
        ("sample,label\ntrain0000.png,a_top\ntrain0000.png,i_bag\n", "several labels"),
    ],
)
def test_a_mistake_in_the_table_is_named(data, tmp_path, text, message):
    with pytest.raises(AtlasError, match=message):
        relabelled(data, table(tmp_path, text))
