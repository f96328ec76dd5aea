import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageStat
from sklearn.datasets import load_sample_image

from confusion_atlas.views.image_properties import blur, brightness, hue, properties


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(load_sample_image("china.jpg")).resize((96, 64))


def test_brightness_is_pillows_mean_grey(photo):
    expected = ImageStat.Stat(photo.convert("L")).mean[0] / 255
    assert brightness(np.asarray(photo)[None])[0] == pytest.approx(expected, abs=1e-3)


def test_hue_names_the_colour():
    colours = ["red", "darkorange", "yellow", "green", "cyan", "navy", "darkviolet", "hotpink", "crimson", "grey"]
    pixels = np.stack([np.asarray(Image.new("RGB", (4, 6), colour)) for colour in colours])
    pixels[:, :4] = 200
    names = ["red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink", "red", "grey"]
    assert hue(pixels).tolist() == names


def test_blur_rises_with_blurring_and_not_with_darkness(photo):
    pixels = np.stack([np.asarray(photo.filter(ImageFilter.GaussianBlur(radius))) for radius in (0, 0.7, 1.5, 3)])
    assert (np.diff(blur(pixels)) > 0.03).all()
    assert blur(pixels[:1] // 4) == pytest.approx(blur(pixels[:1]), abs=0.02)
    assert properties(np.full((1, 1, 1, 3), 9, np.uint8))["blur"].isna().all()
