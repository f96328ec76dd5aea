"""The cache of decoded images changes no pixel, whatever its bound and whatever happens to it."""

import os
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from confusion_atlas import AtlasError
from confusion_atlas.datasets import decoded, images
from confusion_atlas.datasets.image_cache import LIMIT_VARIABLE, entries
from confusion_atlas.datasets.locate import find_images
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.home import size_of
from confusion_atlas.runs.samples import read_thumbnails
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas_app.cli.cache import cache
from worlds import CLASSES, write_images

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def data(tmp_path):
    """120 images of 784 bytes."""
    write_images(tmp_path / "data" / "train", "train", 8)
    write_images(tmp_path / "data" / "val", "test", 4)
    return tmp_path / "data"


@pytest.fixture
def decodings(monkeypatch):
    seen, fitted = [], images.fitted
    monkeypatch.setattr(images, "fitted", lambda image, how: seen.append(image.filename) or fitted(image, how))
    return seen


def prepared(data, most=None, side=28):
    return images.prepare_images(find_images(str(data)), Preprocessing((side, side), 1, mean=(0,), std=(1,)), most)


def assert_pixels_are_the_files(found, data):
    for part in (found.train, found.val):
        order = np.random.default_rng(0).permutation(len(part.ids))
        files = np.stack([np.asarray(Image.open(data / id_))[..., None] for id_ in part.ids])
        assert np.array_equal(part.pixels[part.rows], files)
        assert np.array_equal(part.pixels[part.rows[order]], files[order])


def test_more_samples_and_a_changed_file_decode_only_themselves(data, decodings, own_home):
    prepared(data, 10)
    assert len(decodings) == 20
    prepared(data), prepared(data, 24)
    assert len(decodings) == len(set(decodings)) == 120
    size, changed = size_of(own_home), next((data / "val" / CLASSES[3]).iterdir())
    Image.new("L", (28, 28), 77).save(changed)
    assert_pixels_are_the_files(prepared(data), data)
    assert decodings[120:] == [str(changed)] and size_of(own_home) == size


@pytest.mark.parametrize("limit", [0, 80_000])
def test_what_does_not_fit_is_streamed(limit, data, own_home, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, str(limit / 1e9))
    broken = data / "val" / CLASSES[9] / "cut.jpg"
    Image.effect_noise((200, 200), 60).save(broken)
    os.truncate(broken, broken.stat().st_size // 2)
    for _ in range(2):
        found = prepared(data)
        assert 0.9 * limit <= size_of(own_home) <= limit and found.val.pixels.streamed >= 120 - limit / 28**2
        assert found.notes == [f"Unreadable images were left out (1), such as val/{CLASSES[9]}/cut.jpg."]
        assert_pixels_are_the_files(found, data)
    (data / found.val.ids[-1]).unlink()
    with pytest.raises(AtlasError, match=f"{found.val.ids[-1]} can no longer be read"):
        found.val.pixels[found.val.rows]


def test_the_least_recently_used_entry_gives_way_and_its_reader_goes_on(data, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "0.00019")
    prepared(data, side=20)
    reader = prepared(data)
    prepared(data, side=20), prepared(data, side=24)
    assert [entry.read_index()[1][-5:] for entry in entries()] == ["20×20", "24×24"]
    assert_pixels_are_the_files(reader, data)


def test_a_full_entry_makes_way_for_other_images_of_its_dataset(data, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "0.00005")
    reader, few = prepared(data), prepared(data, 10)
    assert few.val.pixels.streamed == 0
    assert_pixels_are_the_files(few, data), assert_pixels_are_the_files(reader, data)


@pytest.mark.parametrize("suffix", [".pixels", ".index"])
def test_a_damaged_entry_is_made_again(suffix, data):
    prepared(data)
    os.truncate(entries()[0].pixels.with_suffix(suffix), 1000)
    assert_pixels_are_the_files(prepared(data), data)


@pytest.mark.parametrize(("start", "length", "damaged"), [(0, 120 * 784, 120), (5 * 784 + 400, 1, 1)])
def test_overwritten_pixels_are_decoded_again_and_only_once(start, length, damaged, data, decodings):
    prepared(data)
    with entries()[0].pixels.open("r+b") as file:
        file.seek(start)
        inverted = bytes(255 - value for value in file.read(length))
        file.seek(start)
        file.write(inverted)
    for _ in range(2):
        assert_pixels_are_the_files(prepared(data), data)
    assert len(decodings) == 120 + damaged


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_small_images_are_decoded_in_other_processes_and_no_random_number_is_drawn(data, decodings, monkeypatch):
    monkeypatch.setattr(decoded, "_FEWEST_FORKED_IMAGES", 100)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    (data / "val" / CLASSES[0] / "empty.png").touch()
    random_state = torch.get_rng_state()
    found = prepared(data)
    assert_pixels_are_the_files(found, data)
    assert decodings == [] and len(found.val.ids) == 40 and torch.equal(torch.get_rng_state(), random_state)


def test_an_entry_without_checksums_is_made_again(data, decodings):
    prepared(data)
    index, description = entries()[0].read_index()
    entries()[0].write_index(index[["name", "stamp", "slot", "size"]], description)
    assert_pixels_are_the_files(prepared(data), data)
    assert len(decodings) == 240


def test_an_interrupted_decoding_leaves_no_blank_images(data, monkeypatch):
    prepared(data, 10)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(images, "fitted", None)
        prepared(data)
    assert_pixels_are_the_files(prepared(data), data)


def test_the_command_shows_and_clears(data, own_home, monkeypatch, capsys):
    prepared(data)
    (own_home / "images" / "old.npy").write_bytes(bytes(300_000))
    cache(clear=False)
    shown = capsys.readouterr().out
    assert f"120 of 120 images of {data} at 28×28" in shown and "0.3 MB    Left by an earlier version" in shown
    cache(clear=True)
    assert "Freed 0.4 MB" in capsys.readouterr().err and not entries()
    monkeypatch.setenv(LIMIT_VARIABLE, "20GB")
    with pytest.raises(AtlasError, match="Give a number of gigabytes"):
        cache(clear=False)


def test_thumbnails_keep_to_their_budget_and_to_their_rows(world, analysed, tmp_path):
    def thumbnails(run):
        files = {split: run.split_file(split, "thumbnails") for split in run.listed_splits}
        return {s: read_thumbnails(file, range(len(run.samples(s)))) for s, file in files.items() if file.exists()}

    whole = thumbnails(RunFolder(analysed))
    budget = sum(map(len, whole["val"] + whole["train"] + whole["fitting"][:100]))
    one_probe = {"checkpoints": world.checkpoints / "epoch_3.pth", "layers": ["third"], "lambdas": [1]}
    world.analyze(tmp_path / "run", thumbnails_mb=budget / 1e6, keep_features=False, **one_probe)
    run = RunFolder(tmp_path / "run")
    cut = thumbnails(run)
    assert cut["val"] == whole["val"] and cut["train"] == whole["train"]
    assert all(ours in (None, theirs) for ours, theirs in zip(cut["fitting"], whole["fitting"], strict=True))
    assert 0.9 * budget < sum(len(jpeg or b"") for part in cut.values() for jpeg in part) <= budget
    assert any("of the samples have a thumbnail" in note for note in run.notes)
