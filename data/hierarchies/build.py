"""Rebuild the bundled WordNet trees: python build.py IMAGENET_SYNSETS.txt

The argument lists ImageNet's 1,000 WordNet ids in index order. Needs NLTK with WordNet 3.0.
The senses in cifar100-classes.csv are the input for CIFAR-100.
"""

import sys
from pathlib import Path

import pandas as pd

from confusion_atlas.taxonomy.references import open_wordnet
from confusion_atlas.taxonomy.senses import hypernym_edges

FOLDER = Path(__file__).parent


def write(name: str, classes: list[str], senses: list) -> None:
    rows = [(label, f"n{sense.offset():08d}", sense.name()) for label, sense in zip(classes, senses, strict=True)]
    pd.DataFrame(rows, columns=["class", "id", "sense"]).to_csv(FOLDER / f"{name}-classes.csv", index=False)
    pd.DataFrame(hypernym_edges(senses), columns=["child", "parent"]).to_csv(FOLDER / f"{name}.csv", index=False)


def main(imagenet_ids: Path) -> None:
    wordnet = open_wordnet()
    cifar = pd.read_csv(FOLDER / "cifar100-classes.csv")
    write("cifar100", list(cifar["class"]), [wordnet.synset(sense) for sense in cifar["sense"]])
    senses = [wordnet.synset_from_pos_and_offset("n", int(id_[1:])) for id_ in imagenet_ids.read_text().split()]
    write("imagenet", [", ".join(sense.lemma_names()).replace("_", " ") for sense in senses], senses)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
