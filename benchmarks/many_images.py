"""Time and memory of `analyze` on many images: python benchmarks/many_images.py [--side 224] [20000 200000]

The images are generated JPEGs of 100 classes, ten of each, under many names. The cache's bound and the thumbnails'
budget are so small that every size exceeds them, as ImageNet exceeds the defaults. The features have a budget of
0.25 GB.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from confusion_atlas.datasets.image_cache import LIMIT_VARIABLE
from confusion_atlas.jobs.worker import KEEPING_FREED_MEMORY
from confusion_atlas.runs.home import home, size_of
from measure import Result, apart, timed

CLASSES, DISTINCT = 100, 10
CACHE_GB, THUMBNAILS_MB, MEMORY_GB = 0.5, 10, 0.25


def write_images(folder: Path, count: int, side: int) -> None:
    random = np.random.default_rng(0)
    for label in range(CLASSES):
        look = random.integers(0, 200, (4, 4, 3))
        sources = [folder / f"{label}-{at}.jpg" for at in range(DISTINCT)]
        for source in sources:
            pixels = (look + random.integers(0, 56, look.shape)).astype(np.uint8)
            Image.fromarray(pixels).resize((side, side)).save(source)
        for split, share in (("train", 0.9), ("val", 0.1)):
            (own := folder / "data" / split / f"class{label:03d}").mkdir(parents=True)
            for at in range(round(count * share / CLASSES)):
                os.link(sources[at % DISTINCT], own / f"{at}.jpg")


def analysed(folder: Path, side: int) -> Result:
    """One checkpoint from the files on: listing, decoding, thumbnails, two layers at two λ, and graphs."""
    import torch
    from torch import nn

    from confusion_atlas import analyze

    torch.manual_seed(0)
    shapes = ((3, 16, side // 14), (16, 32, 7))
    stages = (nn.Sequential(nn.Conv2d(*channels, size, size), nn.ReLU()) for *channels, size in shapes)
    model, result = nn.Sequential(*stages, nn.Flatten(), nn.Linear(128, CLASSES)), {}
    start, options = time.process_time(), {"mean": 0.5, "std": 0.25, "thumbnails_mb": THUMBNAILS_MB}
    with timed(result):
        analyze(model, None, folder / "data", folder / "run", layers=["0", "1"], memory_gb=MEMORY_GB, **options)
    sizes = {"cache GB": size_of(home("images")) / 1e9, "thumbnails MB": size_of(folder / "run" / "thumbnails") / 1e6}
    return {**result, "processor seconds": time.process_time() - start, **sizes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("counts", type=int, nargs="*", default=[20_000, 200_000])
    parser.add_argument("--side", type=int, default=224, help="of an image: a multiple of 14")
    given = parser.parse_args()
    for images in given.counts:
        with tempfile.TemporaryDirectory() as scratch:
            own = {"CONFUSION_ATLAS_HOME": f"{scratch}/home", LIMIT_VARIABLE: str(CACHE_GB)}
            os.environ.update(KEEPING_FREED_MEMORY | own)
            write_images(Path(scratch), images, given.side)
            apart(f"{images:,} images", analysed, Path(scratch), given.side)
