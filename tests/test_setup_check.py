"""The model's outputs are the classes 0 to 11 in numeric order, and its folders sort as 0, 1, 10, 11, 2."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from confusion_atlas import AtlasError, analyze
from confusion_atlas.models.factories import Model
from confusion_atlas.pipeline import checkpoint_analysis
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.pipeline.setup_check import check_setup, fit_order
from confusion_atlas.pipeline.subject import prepare
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.preprocessing import Library, Preprocessing
from confusion_atlas.values.specs import options_of
from confusion_atlas_app.cli import app, submit
from striped_net import CLASS_COUNT, SIDE, Striped, as_inputs, stripes, trained
from worlds import CLASSES, NORMALISATION, ROOT, Listener, hits, tensors, write_images

NUMBERS = [str(label) for label in range(CLASS_COUNT)]
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
RIGHT = {"classes": NUMBERS, **IMAGENET}
TRAIN, TRAIN_LABELS = stripes(12, seed=0)
VAL, VAL_LABELS = stripes(10, seed=1)


def write(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(label) / f"{index:03d}.png")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("striped images")
    write(folder / "train", TRAIN, TRAIN_LABELS)
    write(folder / "val", VAL, VAL_LABELS)
    return folder


@pytest.fixture(scope="module")
def model():
    return trained(as_inputs(TRAIN, **IMAGENET), TRAIN_LABELS)


@pytest.fixture
def command(data, tmp_path, monkeypatch):
    """Saves a model's weights, and gives the command that analyses them and a function that runs commands here."""
    (tmp_path / "numbers.txt").write_text("\n".join(NUMBERS))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(submit, "_run", lambda spec, background: run_analysis(spec, heard))
    heard = Listener()

    def run(words):
        app(words, standalone_mode=False)
        return heard

    def analyse(module, *words):
        torch.save(module.state_dict(), "epoch_1.pth")
        source = ["--model", f"{ROOT / 'tests' / 'striped_net.py'}:Striped", "--checkpoints", ".", "--data", str(data)]
        quick = ["--layers", "second", "--lambdas", "1", "--no-keep-features", "--precision", "float32"]
        return run(["analyze", *source, "--model-arg", "batch_norm=true", "--out", "runs/first", *quick, *words])

    analyse.run = run
    return analyse


TYPED = ["--classes", "numbers.txt", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


def right_answers(module, inputs):
    return int((module(inputs).argmax(1).numpy() == VAL_LABELS).sum())


def verdict_on(module, data, published=None, **options):
    model = Model(module, published or Preprocessing())
    return check_setup(prepare(model, data, None, options_of(RIGHT | options), Listener()), checkpoint_count=1000)


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ([*TYPED, "--mean", "0", "--std", "1"], "With --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225,"),
        ([*TYPED, "--channels", "bgr"], "--channels rgb,"),
        ([*TYPED, "--image-size", "32"], "With --image-size 16,"),
        (TYPED[2:], "first-classes.txt"),
    ],
    ids=["normalisation", "channels", "size", "order"],
)
def test_a_mistake_is_stopped_and_the_corrected_command_mends_it(mistake, remedy, command, model, tmp_path):
    with pytest.raises(AtlasError, match=re.escape(remedy)) as stopped:
        command(model, *mistake)
    assert not (tmp_path / "runs" / "first").exists()
    corrected = re.search(r"^ +confusion-atlas (.*)$", str(stopped.value), re.MULTILINE)[1]
    heard = command.run(shlex.split(corrected))
    run = RunFolder(tmp_path / "runs" / "first")
    expected = right_answers(model, as_inputs(VAL, **IMAGENET))
    assert hits(run, 1) == (expected, 120) and expected > 110
    assert run.classes == NUMBERS and run.layers == ["second", "output"] and not run.feature_layers
    assert f"Set-up check: epoch_1.pth is right on {expected / 120:.1%} of 120 held-out samples." in heard.notes


def test_it_can_be_skipped_and_an_existing_run_is_not_checked_again(command, model, monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoint_analysis, "check_setup", lambda *_: pytest.fail("it was checked"))
    command(model, *TYPED[2:], "--no-setup-check")
    command(model, *TYPED[2:], "--layers", "first")
    assert RunFolder(tmp_path / "runs" / "first").layers == ["first", "second", "output"]


def test_an_edited_list_of_classes_stays_and_python_gets_keywords(model, data, tmp_path):
    (tmp_path / "run-classes.txt").write_text("edited")
    with pytest.raises(AtlasError, match=r"In Python, pass classes='.*run-classes-2\.txt'") as stopped:
        analyze(model, data=data, out=tmp_path / "run", **IMAGENET)
    assert "confusion-atlas analyze" not in str(stopped.value)
    assert (tmp_path / "run-classes.txt").read_text() == "edited"
    assert (tmp_path / "run-classes-2.txt").read_text().split() == NUMBERS


def test_a_diverged_checkpoint_leaves_the_check_to_the_one_before(command, model, tmp_path):
    torch.save(model.state_dict() | {"head.bias": torch.full((CLASS_COUNT,), torch.nan)}, tmp_path / "epoch_2.pth")
    with pytest.raises(AtlasError, match="another order"):
        command(model, *TYPED[2:])
    heard = command(model, *TYPED)
    assert list(RunFolder(tmp_path / "runs" / "first").headers) == [1] and "diverged" in heard.problems[0]


def test_bgr_gives_the_model_what_opencv_would(command, tmp_path):
    """Without --mean and --std, the training images' statistics are in the model's order too."""
    train = TRAIN[..., ::-1]
    val = VAL[..., ::-1]
    statistics = {"mean": train.mean((0, 1, 2)) / 255, "std": train.std((0, 1, 2)) / 255}
    model = trained(as_inputs(train, **statistics), TRAIN_LABELS)
    with pytest.raises(AtlasError, match="--channels bgr"):
        command(model, *TYPED[:2])
    command(model, *TYPED[:2], "--channels", "bgr")
    run = RunFolder(tmp_path / "runs" / "first")
    expected = model(as_inputs(val, **statistics)).softmax(1).detach().numpy()[np.arange(120), VAL_LABELS]
    assert run.scores(run.find()).own == pytest.approx(expected, abs=2e-3)
    assert run.manifest.source["preprocessing"]["mean"] == pytest.approx(statistics["mean"], abs=1e-4)
    with pytest.raises(AtlasError, match="another preprocessing"):
        command(model, *TYPED[:2])


def test_greyscale_images_have_no_channels_to_swap(world, tmp_path):
    with pytest.raises(AtlasError, match="no channels to swap"):
        world.analyze(tmp_path / "run", channels="bgr")


def test_a_model_without_a_batch_norm_is_checked_by_its_answers_alone(data):
    model = trained(as_inputs(TRAIN, **IMAGENET), TRAIN_LABELS, batch_norm=False, steps=150)
    assert verdict_on(model, data).mistake is None
    better = verdict_on(model, data, mean=0, std=1, channels="bgr").mistake.better
    assert (better.mean, better.std, better.flipped) == (*IMAGENET.values(), False)


def test_a_pretrained_model_is_compared_with_its_published_preprocessing_alone(model, data):
    library = Library("a library", lambda image, size: np.asarray(image.resize(size)))
    published = Preprocessing((SIDE, SIDE), 3, **IMAGENET, library=library)
    assert verdict_on(model, data, published, image_size=32).mistake.better == published
    assert verdict_on(model, data, replace(published, size=(32, 32))).mistake is None


@pytest.mark.parametrize(("batch_norm", "steps"), [(True, 0), (False, 0), (True, 3), (False, 3), (True, 10)])
def test_a_weak_or_untrained_model_is_no_wrong_set_up(batch_norm, steps, data):
    verdict = verdict_on(trained(as_inputs(TRAIN, **IMAGENET), TRAIN_LABELS, batch_norm, steps), data)
    assert verdict.accuracy < 0.7 and verdict.mistake is None


def test_a_half_trained_model_is_not_stopped_though_another_normalisation_happens_to_help_it(tmp_path):
    images, labels = stripes(40, seed=1)
    write(tmp_path / "train", TRAIN, TRAIN_LABELS)
    write(tmp_path / "val", images, labels)
    model = trained(as_inputs(TRAIN, **IMAGENET), TRAIN_LABELS, batch_norm=False, steps=20, rate=0.002, seed=1)
    own_statistics = {"mean": TRAIN.mean((0, 1, 2)) / 255, "std": TRAIN.std((0, 1, 2)) / 255}
    helped = np.mean(model(as_inputs(images, **own_statistics)).argmax(1).numpy() == labels)
    verdict = verdict_on(model, tmp_path)
    assert helped > verdict.accuracy + 0.08 and verdict.mistake is None


@pytest.fixture(scope="module")
def two_easy_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tops and trousers")
    write_images(folder / "train", "train", 40, CLASSES[:2])
    write_images(folder / "val", "test", 50, CLASSES[:2])
    return folder


def perceptron(seed, rate, steps, first=()):
    """It reads the first two classes of Fashion-MNIST."""
    torch.manual_seed(seed)
    model = nn.Sequential(*first, nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 2))
    optimiser = torch.optim.Adam(model.parameters(), rate)
    inputs, labels = (part[:80] for part in tensors("train", 40))
    for _ in range(steps):
        rows = torch.randint(80, (32,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
        optimiser.step()
    return model


@pytest.mark.parametrize(
    ("seed", "rate", "steps", "help_"), [(0, 0.02, 1, "no normalisation"), (5, 0.002, 0, "swapped classes")]
)
def test_a_model_that_has_hardly_begun_is_not_stopped_though_a_change_helps_it_much(
    seed, rate, steps, help_, two_easy_classes
):
    model = perceptron(seed, rate, steps)
    inputs, labels = (part[:100] for part in tensors("test", 50))
    helped = model(inputs * 0.35 + 0.3) if help_ == "no normalisation" else model(inputs).flip(1)
    options = options_of({**NORMALISATION, "layers": "1"})
    verdict = check_setup(prepare(Model(model), two_easy_classes, None, options, Listener()), 1000, seed)
    assert (helped.argmax(1) == labels).float().mean() > verdict.accuracy + 0.3 and verdict.mistake is None


def test_a_batch_norm_shows_a_wrong_mean_that_only_shifts_the_classes_offsets(two_easy_classes):
    model = perceptron(0, 0.002, 60, first=[nn.BatchNorm2d(1)]).eval()
    options = options_of({"mean": -1.5, "std": 0.35, "layers": "2"})
    mistake = check_setup(prepare(Model(model), two_easy_classes, None, options, Listener()), 1000).mistake
    assert mistake.better.mean == pytest.approx([0.3], abs=0.05) and mistake.comparison.alternative > 0.9


def test_a_model_that_always_names_a_rare_class_is_not_mended_by_calling_that_the_common_one(tmp_path):
    images, labels = stripes(60, seed=2)
    kept = (labels == 0) | (np.arange(len(labels)) % 60 < 2)
    for split in ("train", "val"):
        write(tmp_path / split, images[kept], labels[kept])
    model = Striped().eval()
    nn.init.zeros_(model.head.bias).data[5] = 10
    verdict = verdict_on(model, tmp_path)
    assert verdict.accuracy == pytest.approx(2 / 82) and verdict.mistake is None


def test_an_order_is_recovered_and_a_class_without_samples_keeps_its_place():
    random = np.random.default_rng(0)
    outputs = np.append(random.permutation(47), [47, 48, 49])
    labels = np.repeat(np.arange(47), 8)
    logits = 4 * np.eye(50)[outputs[labels]] + random.normal(size=(len(labels), 50)) + random.normal(0, 3, 50)
    assert fit_order(torch.from_numpy(logits).log_softmax(1).numpy(), labels).tolist() == outputs.tolist()
