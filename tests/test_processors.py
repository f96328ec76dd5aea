"""A pretrained model gets what its library's own preprocessing would give it, and its outputs are matched by name."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from confusion_atlas.datasets.images import prepare_images
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.models.factories import Model
from confusion_atlas.models.outputs import match_outputs
from confusion_atlas.models.processors import of_timm, of_torchvision, of_transformers
from confusion_atlas.pipeline.checkpoint_analysis import analyze_checkpoints
from confusion_atlas.pipeline.subject import prepare
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import Options
from tiny_net import Tiny
from worlds import CLASSES, Listener, tensors, write_images

RESNET = torchvision.models.ResNet18_Weights.DEFAULT
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for at, size in enumerate([(120, 90), (75, 130), (64, 64)] * 2):
        (folder / f"class{at % 2}").mkdir(exist_ok=True)
        image = Image.fromarray(random.integers(0, 256, (12, 12, 3), np.uint8)).resize(size)
        image.save(folder / f"class{at % 2}" / f"{at}.png")
    return folder


def assert_same_inputs(how, transform, photos):
    samples = prepare_images(find_images(str(photos)), how).train
    theirs = torch.stack([transform(Image.open(photos / id_)) for id_ in samples.ids])
    torch.testing.assert_close(next(samples.batches(99, torch.device("cpu"))), theirs, rtol=0, atol=2e-4)
    return samples


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MobileViT", {}),
        ("EfficientNet", {"size": {"height": 96, "width": 96}, "rescale_offset": True, **IMAGENET}),
        ("DeiT", {}),
        ("Levit", {}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("ConvNext", {"size": {"shortest_edge": 224}}),
    ],
)
def test_hugging_face_s_processors(name, settings, photos):
    settings = {{"mean": "image_mean", "std": "image_std"}.get(key, key): value for key, value in settings.items()}
    processor = getattr(pytest.importorskip("transformers"), f"{name}ImageProcessor")(**settings)
    how = of_transformers(processor)
    assert_same_inputs(how, lambda image: processor(image, return_tensors="pt")["pixel_values"][0], photos)
    red = how.library.fit(Image.new("RGB", (50, 40), "red"), (64, 64))
    assert red.shape == (64, 64, 3) and red[9, 9].tolist() == [255, 0, 0]


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_timm_s_crop_modes(mode, photos):
    config = {"input_size": (3, 48, 48), "interpolation": "bicubic", "crop_pct": 0.9, "crop_mode": mode, **IMAGENET}
    create = pytest.importorskip("timm").data.create_transform
    assert_same_inputs(how := of_timm(config), create(**config), photos)
    assert_same_inputs(replace(how, size=(32, 32)), create(**{**config, "input_size": (3, 32, 32)}), photos)


def test_torchvision_s_transforms(photos):
    assert_same_inputs(of_torchvision(RESNET.transforms()), RESNET.transforms(), photos)


def test_outputs_are_matched_by_name_or_wordnet_id():
    classes = ["n02321529", "Golden_Retriever", "n01443537-goldfish", "n02012849", "unicorn"]
    assert match_outputs(classes, RESNET.meta["categories"]) == [329, 207, 1, 134, None]
    assert match_outputs(["crane", "tinca tinca", "n01440764"], ["tench, Tinca tinca", "crane", "crane"]) == [
        None,
        0,
        None,
    ]


@pytest.mark.parametrize("present", [4, 10])
def test_a_dataset_of_some_of_the_model_s_classes_or_in_another_order(present, world, tmp_path):
    names = [name[2:] for name in CLASSES]
    for folder, split in (("train", "train"), ("val", "test")):
        write_images(tmp_path / "data" / folder, split, 6, names[:present])
    (module := Tiny().eval()).load_state_dict(torch.load(world.checkpoints / "epoch_3.pth"))
    model = Model(module, classes=names)
    options = Options(mean=(0.3,), std=(0.35,), precision="float32", layers=["third"], lambdas=[0], keep_features=False)
    analyze_checkpoints(
        model, None, lambda: prepare(model, tmp_path / "data", None, options, Listener()), tmp_path / "run", Listener()
    )
    run = RunFolder(tmp_path / "run")
    rows = [int(id_[-8:-4]) for id_ in run.samples("val")["id"].to_pylist()]
    expected = module(tensors("test", 6)[0][rows])[:, :present].argmax(1)
    assert [run.classes[at] for at in run.frame(run.find()).predicted] == [names[at] for at in expected]
    assert run.find().layer == "output" and any("4 of the model's 10" in note for note in run.manifest.notes) == (
        present == 4
    )
