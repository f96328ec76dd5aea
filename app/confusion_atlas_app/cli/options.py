"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RunPath = Annotated[Path, Argument(metavar="RUN", help="The folder of a run.")]
Out = Annotated[Path, Option(metavar="RUN", help="The folder of the run to write.")]
Data = Annotated[
    str,
    Option(
        metavar="PATH_OR_NAME",
        help="A folder of images, a table that labels images, a table of texts, or cifar10, cifar100 or fashion-mnist.",
    ),
]
Classes = Annotated[Path | None, Option(metavar="FILE", help="Class names, one on each line, in index order.")]
Groups = Annotated[
    Path | None, Option(metavar="FILE", help="A table with a class column and a column for each grouping.")
]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A sample,label table that corrects labels. The dataset is not changed.")
]
Metadata = Annotated[
    Path | None, Option(metavar="FILE", help="A table with an id column. Its other columns are kept with the samples.")
]
DropColumn = Annotated[
    list[str] | None, Option(metavar="NAME", help="Keep this column, such as text, out of the run. Repeatable.")
]
KeepFeatures = Annotated[
    bool, Option(help="Store compact features of each sample, which the audit and the nearest samples need.")
]
Control = Annotated[
    bool, Option("--control", help="Also fit each probe to shuffled labels, to see what accuracy luck can give it.")
]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
ImageSize = Annotated[int | None, Option(metavar="PIXELS", help="Resize and crop images to this square.")]
ThumbnailsMb = Annotated[
    float | None, Option(metavar="MB", help="The most that the run's thumbnails take. By default 500; 0 for none.")
]
MaxSamples = Annotated[int | None, Option(metavar="N", help="Use at most this many samples of each split.")]
With = Annotated[
    str | None,
    Option(
        "--with",
        metavar="PARTS",
        help="What a page, report or copy is to hold of single samples: ids, texts, metadata, images, features, "
        "decisions. By default, nothing.",
    ),
]
Background = Annotated[bool, Option("--background", help="Queue the job and return at once.")]
Port = Annotated[
    int | None,
    Option(metavar="P", min=0, max=65535, help="By default 8050, or a free port if that is taken."),
]
Host = Annotated[str, Option(metavar="H", help="Any address but loopback requires the token that is printed.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Do not open a browser.")]


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]
