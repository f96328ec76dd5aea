"""The GRAPHIC paper's findings on Tiny ImageNet, and the taxonomies of networks that were trained on ImageNet."""

from collections.abc import Mapping
from pathlib import Path

import networkx as nx
import numpy as np

from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.taxonomy.compute import extract_taxonomies
from confusion_atlas.taxonomy.references import find_reference
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.values.frames import OUTPUT
from confusion_atlas.values.specs import AnalysisSpec, Options
from confusion_atlas.views.viewed_run import ViewedRun
from reproduction.claims import Check, edge, taxonomy_of
from reproduction.study import Log, Study

SIDE = 128
FITTING_IMAGES = 5
NETWORKS = {
    "ResNet-18": ("resnet18.a1_in1k", {}),
    "ResNet-50": ("resnet50.a1_in1k", {}),
    "ViT-S/16": ("vit_small_patch16_224.augreg_in21k_ft_in1k", {"img_size": SIDE}),
    "VGG-16": ("vgg16.tv_in1k", {}),
}


def runs(study: Study) -> dict[str, ViewedRun]:
    data, found = _with_few_training_images(study.tiny_imagenet, study.folder / "tiny-imagenet"), {}
    for name, (model, arguments) in NETWORKS.items():
        spec = AnalysisSpec(
            out=study.folder / "runs" / f"tiny-{model.partition('.')[0]}",
            model=f"timm:timm/{model}",
            model_args=arguments,
            data=str(data),
            options=Options(lambdas=(1,), image_size=SIDE, device=study.device, keep_features=False),
        )
        run_analysis(spec, Log(name))
        extract_taxonomies(TaxonomySpec(out=spec.out), Log(name))
        found[name] = ViewedRun(spec.out)
    return found


def _with_few_training_images(source: Path, folder: Path) -> Path:
    """Every figure comes from the output and the neurons on the validation images, so the probes matter to none."""
    images = [path for own in source.glob("train/*/images") for path in sorted(own.iterdir())[:FITTING_IMAGES]]
    for path in [*images, *source.glob("*.txt"), source / "val"]:
        if not (link := folder / path.relative_to(source)).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.absolute())
    return folder


def _under(run: ViewedRun, sense: str) -> list[int]:
    """The classes that are of this WordNet type."""
    reference = find_reference("imagenet", run.classes, {}, None)
    kinds = nx.ancestors(nx.DiGraph(reference.edges), sense) | {sense}
    return [at for at, node in enumerate(reference.nodes) if node in kinds]


def convertibles(run: ViewedRun) -> tuple[str, bool]:
    return edge(run, run.find(layer=OUTPUT), *_under(run, "convertible.n.01"), *_under(run, "sports_car.n.01"))


def cats(run: ViewedRun) -> tuple[str, bool]:
    key = run.find(layer=OUTPUT)
    (tabby,), (egyptian,), (persian,) = (_under(run, f"{cat}.n.01") for cat in ("tabby", "egyptian_cat", "persian_cat"))
    between, with_persian = (
        sum(run.confusions(key).cell(a, b) + run.confusions(key).cell(b, a) for a, b in pairs)
        for pairs in ([(tabby, egyptian)], [(tabby, persian), (egyptian, persian)])
    )
    mutual = edge(run, key, tabby, egyptian)[1] and edge(run, key, egyptian, tabby)[1]
    return f"{between:.0f} against {with_persian:.0f}", mutual and with_persian < between / 2


def communities(run: ViewedRun) -> tuple[str, bool]:
    community = run.views[run.find(layer=OUTPUT)].community
    mammals, arthropods = (np.bincount(community[_under(run, f"{kind}.n.01")] + 1) for kind in ("mammal", "arthropod"))
    figure = " and ".join(f"{counts[1:].max()} of {counts.sum()}" for counts in (mammals, arthropods))
    most = all(counts[1:].max() > counts.sum() / 2 for counts in (mammals, arthropods))
    return figure, most and mammals[1:].argmax() != arthropods[1:].argmax()


def taxonomy(run: ViewedRun) -> tuple[str, bool]:
    scores = taxonomy_of(run).scores
    mean = {name: np.mean([row[name] for row in scores]) for name in ("transitive_f", "transitive_f_chance")}
    above = all(row["transitive_f"] > row["transitive_f_chance"] for row in scores)
    return "{:.3f} against {:.3f}".format(*mean.values()), above


FINDINGS = {
    "convertible → sports car is significant": convertibles,
    "Tabby and Egyptian cat are significant both ways, and have under half as many errors with Persian cat": cats,
    "One community holds most of the mammals, and another most of the arthropods": communities,
    "The taxonomy's transitive F is above chance in all eight clusterings": taxonomy,
}


def checks(found: Mapping[str, ViewedRun]) -> list[Check]:
    """A finding holds if it does for every network."""
    results = {claim: {name: check(run) for name, run in found.items()} for claim, check in FINDINGS.items()}
    return [
        Check(
            claim,
            "; ".join(f"{name}: {figure}" for name, (figure, _) in own.items()),
            all(holds for _, holds in own.values()),
        )
        for claim, own in results.items()
    ]
