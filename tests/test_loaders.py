"""Loaders and models as people have them. The run must see what the training sees."""

import random
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn
from torch.utils import data as torch_data
from torch.utils.data import DataLoader, TensorDataset

from confusion_atlas import AtlasError, AtlasWarning, Recorder
from confusion_atlas.datasets.loaders import prepare_loaders
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.digests import digest
from tiny_net import Tiny
from worlds import tensors

pytestmark = pytest.mark.filterwarnings("error::confusion_atlas.AtlasWarning", "ignore:This DataLoader will create")
IMAGES, LABELS = tensors("train", 15)
DATASET = TensorDataset(IMAGES, LABELS)
VAL, TRAIN = np.arange(0, 150, 3), np.flatnonzero(np.arange(150) % 3)
QUICK = {"layers": "third", "lambdas": 1, "keep_features": False, "thumbnails_mb": 0}


@pytest.fixture
def model(world):
    model = Tiny().eval()
    model.load_state_dict(torch.load(world.checkpoints / "epoch_3.pth"))
    return model


@pytest.fixture
def record(tmp_path):
    def once(model, train, val=None, epoch=0, **options):
        with warnings.catch_warnings(record=True) as caught:
            recorded = Recorder(model, train, val, out=tmp_path / "run", **{**QUICK, **options})(epoch)
        assert recorded and not [own for own in caught if own.category is AtlasWarning], str(caught[-1].message)
        return RunFolder(tmp_path / "run")

    return once


def read(train, val=None, model=None, **options):
    return prepare_loaders(train, val, model or Tiny(), None, None, **options)


def inputs_of(samples):
    return torch.cat(list(samples.batches(0, torch.device("cpu"))))


def assert_output(run, scores, rows=VAL, split="val"):
    """``scores`` are the logits of all of ``DATASET``."""
    frame, expected = run.frame(run.find(layer="output", split=split)), scores[rows].detach().float().softmax(1).max(1)
    assert frame.true.tolist() == LABELS[rows].tolist() and frame.predicted.tolist() == expected.indices.tolist()
    assert frame.confidence == pytest.approx(expected.values.numpy(), abs=2e-2 if scores.itemsize == 2 else 1e-4)


class Shuffling(torch_data.Sampler):
    """Has a generator of its own, shuffles in place, and keeps its indices under a name that nobody could guess."""

    def __init__(self, rows):
        self.own, self.generator = rows.tolist(), random.Random(0)

    def __iter__(self):
        self.generator.shuffle(self.own)
        return iter(self.own)

    def __len__(self):
        return len(self.own)


class Balanced(Shuffling):
    def __iter__(self):
        return iter(self.generator.choices(self.own, k=2 * len(self.own)))


class Endless(Shuffling):
    def __iter__(self):
        while True:
            yield from super().__iter__()


def on_two_ranks(rows):
    wrapper = pytest.importorskip("lightning.fabric.utilities.distributed").DistributedSamplerWrapper
    return {"batch_size": 8, "sampler": wrapper(Shuffling(rows), num_replicas=2, rank=0)}


SPLITS = {
    "array": lambda rows: {"batch_size": 8, "sampler": rows},
    "tensor": lambda rows: {"batch_size": 8, "sampler": torch.from_numpy(rows), "drop_last": True},
    "batches": lambda rows: {"batch_sampler": [part.tolist() for part in np.array_split(rows[::-1], 7)]},
    "whole batches": lambda rows: {"batch_size": None, "sampler": torch_data.BatchSampler(rows, 8, False)},
    "random subset": lambda rows: {"batch_size": 8, "sampler": torch_data.SubsetRandomSampler(rows)},
    "weighted": lambda rows: {"sampler": torch_data.WeightedRandomSampler(np.isin(range(150), rows) * 1.0, 9)},
    "custom": lambda rows: {"batch_size": 8, "sampler": Shuffling(rows)},
    "with replacement": lambda rows: {"batch_size": 8, "sampler": Balanced(rows)},
    "endless": lambda rows: {"batch_size": 8, "sampler": Endless(rows)},
    "lightning": on_two_ranks,
}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] if kind == "lightning" else []) for kind in SPLITS]
)
def test_one_dataset_split_by_a_sampler(kind):
    data = read(*(DataLoader(DATASET, **SPLITS[kind](rows)) for rows in (TRAIN, VAL)))
    assert data.val.ids == [f"val/{row}" for row in VAL] and data.train.ids == [f"train/{row}" for row in TRAIN]
    assert torch.equal(inputs_of(data.val), IMAGES[VAL]) and data.train.labels.tolist() == LABELS[TRAIN].tolist()


class Noisy(TensorDataset):
    def __init__(self):
        super().__init__(IMAGES, LABELS)
        self.transforms = [{"generator": np.random.default_rng(0)}]

    def __getitem__(self, row):
        return IMAGES[row] + self.transforms[0]["generator"].random(), LABELS[row]


def test_samplers_and_datasets_with_generators_of_their_own_go_on_as_they_would_have():
    ours, theirs = (DataLoader(Noisy(), 200, sampler=Shuffling(TRAIN)) for _ in range(2))
    assert "train samples are augmented" in read(ours, DATASET).notes[0]
    assert torch.equal(next(iter(ours))[0], next(iter(theirs))[0])


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"batch_sampler": [[0, 2, 4], [1, 3, 5]]}])
def test_images_of_several_sizes(options):
    loader = DataLoader([(torch.ones(1, 4 + row % 2, 4), row % 2) for row in range(6)], **options)
    batches = read(loader, loader).val.batches(0, torch.device("cpu"))
    assert [batch.shape[2] for batch in batches] == [4, 5] * 3


@pytest.mark.slow
def test_batches_from_workers_hold_no_file_descriptors():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        data = read(DataLoader(TensorDataset(*tensors("train", 30)), 1, num_workers=2), DATASET)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(inputs_of(data.train)) == 300 and data.held_bytes == 450 * IMAGES[0].nbytes


class Stream(torch_data.IterableDataset):
    def __init__(self):
        self.rows = range(150)

    def __iter__(self):
        return (DATASET[row] for row in self.rows)


def shard(worker):
    torch_data.get_worker_info().dataset.rows = range(worker, 150, 2)


@pytest.mark.slow
def test_a_stream_is_sharded_by_its_worker_init_fn_and_spills_beyond_the_budget():
    loader = DataLoader(Stream(), 25, num_workers=2, worker_init_fn=shard, multiprocessing_context="fork")
    data = read(DATASET, loader, keep_bytes=60 * IMAGES[0].nbytes)
    assert sorted(inputs_of(data.val).sum((1, 2, 3)).tolist()) == sorted(IMAGES.sum((1, 2, 3)).tolist())
    assert data.held_bytes == 50 * IMAGES[0].nbytes and torch.equal(inputs_of(data.train), IMAGES)


def test_kept_batches_count_against_the_budget(model, tmp_path):
    recorder = Recorder(model, DATASET, DATASET, out=tmp_path / "run", memory_gb=1e-3, **QUICK)
    assert recorder(0) and recorder._analysis.subject.data.held_bytes == IMAGES.nbytes
    assert_output(RunFolder(tmp_path / "run"), model(IMAGES), np.arange(150))


def mixup(items, form):
    images, labels = torch_data.default_collate(items)
    share, other = 0.3 + 0.4 * random.random(), torch.randperm(len(labels))
    hot = nn.functional.one_hot(labels, 10).float()
    mixed = share * images + (1 - share) * images[other]
    if form == "soft":
        return mixed, share * hot + (1 - share) * hot[other]
    return (mixed, (labels, labels[other], share)) if form == "nested" else (mixed, labels, labels[other], share)


@pytest.mark.parametrize("form", ["soft", "nested", "flat"])
def test_mixup_gives_way_to_the_validation_s_collation(form):
    data = read(DataLoader(DATASET, 16, shuffle=True, collate_fn=partial(mixup, form=form)), DataLoader(DATASET, 16))
    assert torch.equal(inputs_of(data.train), IMAGES) and data.train.labels.tolist() == LABELS.tolist()
    assert data.notes == ["The training samples were collated as those of validation."] and torch.is_grad_enabled()


def test_mixup_without_a_validation_loader_is_said():
    assert "augmented" in read(DataLoader(DATASET, 16, collate_fn=partial(mixup, form="soft"))).notes[-1]


def test_a_resume_with_another_batch_size_goes_on(model, record):
    record(model, DataLoader(DATASET, 8), DataLoader(DATASET, 8))
    assert list(record(model, DataLoader(DATASET, 50), DataLoader(DATASET, 3), epoch=1).headers) == [0, 1]
    with pytest.raises(AssertionError, match="another dataset"):
        record(model, TensorDataset(IMAGES * 2, LABELS), DATASET, epoch=2)


def test_a_loader_s_fingerprint_is_that_of_its_first_samples_ids_and_labels():
    """Stored runs can be extended only while this stays."""
    ids = [[f"{split}/{row}" for row in range(150)] for split in ("train", "val")]
    expected = digest(2 * digest(IMAGES[:16].numpy()), ids[0], LABELS.numpy(), ids[1], LABELS.numpy())
    assert read(DataLoader(DATASET, 8), DataLoader(DATASET, 9)).fingerprint == expected


def test_each_validation_loader_is_a_split(model, record):
    loaders = [DataLoader(DATASET, 16, sampler=rows) for rows in (VAL, VAL[:30] + 1)]
    assert read(DATASET, loaders).held_out == {"val": 50, "val2": 30}
    run = record(model, DATASET, {"clean": loaders[0], "shifted": loaders[1]}, thumbnails_mb=1)
    assert run.manifest.splits == ["train", "clean", "shifted"] and run.find().split == "clean"
    assert_output(run, model(IMAGES), VAL, "clean")
    assert_output(run, model(IMAGES), VAL[:30] + 1, "shifted")
    assert len(read_thumbnails(run.split_file("shifted", "thumbnails"), range(30))) == 30


class Shifted(Tiny):
    def forward(self, images, shift):
        return super().forward(images - shift.reshape(-1, 1, 1, 1))


@pytest.mark.parametrize("shift", [torch.rand(150, 1), torch.arange(150) % 3], ids=["numbers", "integers"])
def test_a_forward_of_two_arguments(shift, model, record):
    (shifted := Shifted()).load_state_dict(model.state_dict())
    dataset = TensorDataset(IMAGES + shift.reshape(-1, 1, 1, 1), shift, LABELS)
    assert_output(record(shifted, dataset, torch_data.Subset(dataset, VAL)), model(IMAGES))


def test_an_index_behind_the_label_is_no_label():
    data = read(TensorDataset(IMAGES, LABELS, torch.arange(150)), TensorDataset(IMAGES, torch.rand(150), LABELS))
    assert data.train.labels.tolist() == data.val.labels.tolist() == LABELS.tolist() and "Entry 2 of 3" in data.notes[0]


@pytest.mark.parametrize("kind", ["bfloat16", "float64", "softmax", "log-softmax", "sigmoid"])
def test_the_model_s_own_probabilities(kind, model, record):
    endings = {"softmax": nn.Softmax(1), "log-softmax": nn.LogSoftmax(1), "sigmoid": nn.Sigmoid()}
    model.to(getattr(torch, kind) if "float" in kind else torch.float32)
    model.head.weight.data /= 4
    scores = model(IMAGES[VAL].to(model.head.weight.dtype)).repeat_interleave(3, 0)
    model.head = nn.Sequential(model.head, endings.get(kind, nn.Identity()))
    assert_output(record(model, DATASET, torch_data.Subset(DATASET, VAL)), scores)


@pytest.mark.parametrize("sigmoid", [True, False])
def test_one_score_is_a_probability_only_behind_a_sigmoid(sigmoid, record):
    head = nn.Linear(1, 1)
    head.weight.data.fill_(1), head.bias.data.fill_(-0.5 * sigmoid)
    model = nn.Sequential(nn.Identity(), head, nn.Sigmoid() if sigmoid else nn.Identity())
    values = torch.rand(40, 1, generator=torch.Generator().manual_seed(0))
    dataset = TensorDataset(values, torch.where(values > 0.5, 1.0, -1.0))
    run = record(model, dataset, dataset, layers="1")
    assert run.classes == ["-1", "1"]
    assert run.scores(run.find()).probability_of(1) == pytest.approx(head(values).sigmoid().detach()[:, 0], abs=1e-5)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_of_torchscript_the_output_is_recorded(model, record):
    run = record(torch.jit.script(model), DATASET, torch_data.Subset(DATASET, VAL), layers=None, lambdas=None)
    assert run.layers == ["output"] and "TorchScript" in run.manifest.notes[-1]
    assert_output(run, model(IMAGES))


class Caching(Tiny):
    """Keeps a copy of a weight in eval mode until ``train()`` is called, as LeViT does."""

    cache = None

    def train(self, mode=True):
        self.cache = None if mode else self.cache
        return super().train(mode)

    def forward(self, images):
        self.cache = self.head.bias.clone() if self.cache is None else self.cache
        return super().forward(images) + self.cache


def test_a_module_s_cache_of_its_weights_is_renewed(tmp_path):
    model = Caching().eval()
    recorder = Recorder(model, DATASET, DATASET, out=tmp_path / "run", **QUICK)
    for favoured in (3, 7):
        model.head.bias.data = 100 * torch.eye(10)[favoured]
        model(IMAGES[:2])
        model.head.bias.data[3] -= 100 * (favoured != 3)
        assert recorder(favoured) and model.cache is None and not model.training
        run = RunFolder(tmp_path / "run")
        assert run.frame(run.find()).confidence.min() > 0.999 and set(run.frame(run.find()).predicted) == {favoured}


def test_ignored_labels_are_left_out_and_counted(model, record):
    labels = torch.where(torch.arange(150) % 3 == 0, LABELS, torch.tensor([-100, -1]).repeat(75))
    run = record(model, DATASET, TensorDataset(IMAGES, labels))
    assert_output(run, model(IMAGES))
    assert "Left out: 100 " in run.manifest.notes[0]


def test_several_labels_a_sample_are_refused():
    labels = nn.functional.one_hot(LABELS) | nn.functional.one_hot(LABELS.roll(1))
    with pytest.raises(AtlasError, match="Multi-label"):
        read(TensorDataset(IMAGES, labels.float()))


@pytest.mark.parametrize("source", ["tensors", "files"])
def test_a_dark_image_stays_dark(source, tmp_path):
    levels = np.array([255, 40] * 10)
    pixels = (levels[:, None, None, None] * (np.arange(16) > 7)[None, :, None, None]).repeat(16, 2).repeat(3, 3)
    for row, image in enumerate(pixels.astype(np.uint8)):
        (tmp_path / f"class{row // 10}").mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / f"class{row // 10}" / f"{row:02d}.png")
    steps = torchvision.transforms
    normalise = steps.Compose([steps.ToTensor(), steps.Normalize((0.4, 0.5, 0.6), (0.2, 0.3, 0.25))])
    dataset = torchvision.datasets.ImageFolder(tmp_path, normalise)
    data = read(torch_data.Subset(dataset, range(20)) if source == "files" else list(dataset), model=nn.Flatten())
    rows = [int(id_[-6:-4] if source == "files" else id_[6:]) for id_ in data.train.ids]
    (tmp_path / "seen.jpg").write_bytes(next(data.train.thumbnails(np.array([[row % 2 for row in rows].index(1)]))))
    assert np.asarray(Image.open(tmp_path / "seen.jpg"))[12, 8] == pytest.approx([40] * 3, abs=2)
    assert data.own_ids == (source == "files")


def test_what_a_dataset_s_items_say_is_kept_without_a_path_of_this_machine(model, record):
    items = [
        {"image": image, "label": label, "path": f"/home/me/set/{row % 2}/{row}.png", "camera": "ns"[row % 2]}
        for row, (image, label) in enumerate(DATASET)
    ]
    table = pd.DataFrame({"id": ["3.png", "0.png"], "age": [30, 10]})
    run = record(model, *(DataLoader(items, 16, sampler=rows) for rows in (TRAIN, VAL)), metadata=table)
    assert run.has_own_ids("val") and run.samples("val").slice(0, 3).drop_columns("true").to_pydict() == {
        "id": ["set/0/0.png", "set/1/3.png", "set/0/6.png"],
        "metadata.camera": ["n", "s", "n"],
        "metadata.age": [10, 30, None],
    }


def test_a_table_goes_row_for_row_with_its_dataset(model, record):
    table = pd.DataFrame({"id": [f"s{row}" for row in range(150)], "row": range(150)}, index=range(150, 0, -1))
    loaders = [DataLoader(DATASET, 16, sampler=rows) for rows in (TRAIN, VAL)]
    with pytest.raises(AssertionError, match=r"a row for each item of a Dataset \(train has 150"):
        record(model, *loaders, metadata=table[:7])
    run = record(model, *loaders, metadata=table)
    assert run.metadata("val")["row"].to_pylist() == VAL.tolist() and run.has_own_ids("fitting")
    assert run.samples("fitting")["id"].to_pylist() == [f"s{row}" for row in run.metadata("fitting")["row"].to_pylist()]
