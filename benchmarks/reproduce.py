"""Rerun the two papers' claims on CIFAR-100, and write a table and a plot for each.

python benchmarks/reproduce.py --data cifar100 --out build/papers
python benchmarks/reproduce.py --data cifar100 --out build/papers-full --size paper     # needs a GPU

Repeat the command to resume. `confusion-atlas serve OUT/runs` opens every run behind the report.
"""

import argparse
import sys
from pathlib import Path

from confusion_atlas import AtlasError
from reproduction import plots
from reproduction.sections import SECTIONS
from reproduction.study import SIZES, Study


def write_report(study: Study, numbers: list[int]) -> None:
    """``report.md`` also keeps the claims of earlier calls."""
    for number in numbers:
        section = SECTIONS[number](study)
        rows = [
            f"| {check.claim} | {check.figure} | {'Yes' if check.holds else '**No**'} |" for check in section.checks
        ]
        head = [f"## {number}. {section.title}", "", "| Claim | Our figure | Holds |", "|---|---|---|"]
        text = "\n".join([*head, *rows, "", f"![{section.title}](claim-{number}.png)", "", ""])
        print(text, flush=True)
        (study.folder / f"claim-{number}.md").write_text(text, "utf-8")
        parts = [path.read_text("utf-8") for path in sorted(study.folder.glob("claim-*.md"))]
        (study.folder / "report.md").write_text("".join(parts), "utf-8")
        plots.save(section.figures, study.folder / f"claim-{number}.png", *section.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", default="cifar100", help="an image folder, or the name that torchvision downloads")
    parser.add_argument("--out", type=Path, default=Path("build/papers"))
    parser.add_argument("--size", choices=SIZES, default="cpu")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--humans", type=Path, help="CIFAR-100N as a true,predicted table of class names")
    parser.add_argument("--tiny-imagenet", type=Path, help="Tiny ImageNet's folder, for claim 8")
    parser.add_argument("--claims", type=int, nargs="+", choices=SECTIONS)
    given = parser.parse_args()
    numbers = given.claims or [number for number in SECTIONS if number != 8 or given.tiny_imagenet]
    if 8 in numbers and not (given.tiny_imagenet and (given.tiny_imagenet / "wnids.txt").is_file()):
        parser.error("claim 8 needs --tiny-imagenet, the folder that holds wnids.txt")
    if given.humans and not given.humans.is_file():
        parser.error(f"{given.humans} does not exist")
    try:
        study = Study(given.data, given.out, SIZES[given.size], given.device, given.humans, given.tiny_imagenet)
        write_report(study, numbers)
    except AtlasError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
