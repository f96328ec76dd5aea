"""Which runs each claim needs, and which figures show it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from confusion_atlas.figures import classes, timelines
from confusion_atlas.figures.style import Figure
from confusion_atlas.importers.files import import_files
from confusion_atlas.views.viewed_run import ViewedRun
from reproduction import claims, plots, tiny_imagenet
from reproduction.study import Study

BLOCKS = {"vit": ("encoder.layers.*",), "effvit": ("blocks.*",)}
LAMBDAS = (0, 0.25, 0.5, 0.75, 1)
PROBE_SETTINGS = {
    "weight decay": ("probe_weight_decay", [1e-4]),
    "learning rate": ("probe_rate", [5e-4, 2e-3]),
    "batch size": ("probe_batch_size", [500, 4000]),
}


@dataclass(frozen=True)
class Section:
    title: str
    checks: list[claims.Check]
    figures: list[Figure]
    size: tuple[int, int] = plots.CHARTS


def _cnn(study: Study) -> ViewedRun:
    return study.run("cnn", study.size.cnn, lambdas=LAMBDAS)


def hubs(study: Study) -> Section:
    """The paper's learning rate is constant, so a training of one epoch is the first epoch of its own."""
    first = replace(study.size.cnn, recipe="graphic", probed=(1,))
    runs = [
        study.run(f"order-{seed}", replace(first, order_seed=seed), layers=("layer4",), lambdas=(0,)) for seed in (0, 1)
    ]
    figures = [plots.graph(run, f"Epoch 1, data order {seed}") for seed, run in enumerate(runs)]
    return Section("Hubs in the first epoch", claims.hubs(*runs, _cnn(study)), figures, plots.GRAPHS)


def communities(study: Study) -> Section:
    run = _cnn(study)
    figures = [plots.timeline(run, "modularity"), timelines.modularity_accuracy(run, run.deepest_probe(), 0)]
    return Section("Communities and modularity", claims.communities(run), figures)


def assortativity(study: Study) -> Section:
    run = _cnn(study)
    figures = [plots.timeline(run, f"assortativity_{name}") for name in ("origin", "superclass")]
    return Section("Assortativity", claims.assortativity(study.retrained("cnn", study.size.cnn)), figures)


def separability(study: Study) -> Section:
    plan = study.size.transformer
    runs = {"transformer": study.run("transformer", plan, layers=BLOCKS[plan.network]), "CNN": _cnn(study)}
    figures = [
        plots.titled(plots.timeline(runs[name], "accuracy", 1), f"The {name}: accuracy at λ=1")
        for name in ("CNN", "transformer")
    ]
    return Section("Linear separability", claims.separability(runs["CNN"], runs["transformer"]), figures)


def robustness(study: Study) -> Section:
    def probe(name: str, **options: float) -> ViewedRun:
        fixed = {"layers": ("layer4",), "lambdas": (0,), "recipe": "paper"}
        return study.run(name.replace(" ", "-"), study.size.cnn, last_only=True, **fixed, **options)

    run, shown, variants = _cnn(study), {"baseline": probe("probe seeds", seeds=study.size.probe_seeds)}, {}
    for name, (option, values) in PROBE_SETTINGS.items():
        own = {f"{name} {value:g}": probe(f"{name} {value:g}", **{option: value}) for value in values}
        shown, variants[name] = shown | own, list(own.values())
    checks = claims.interpolation(run, LAMBDAS) + claims.robustness(shown["baseline"], variants)
    return Section("λ and the probe's settings", checks, [plots.by_lambda(run, LAMBDAS), plots.losses(shown)])


def dataset_faults(study: Study) -> Section:
    run = _cnn(study)
    humans = study.humans and ViewedRun(import_files([study.humans], study.folder / "runs" / "people")[0])
    beside = plots.graph(humans, "People (CIFAR-100N)") if humans else classes.difficulty(run, run.deepest_probe())
    figures = [plots.graph(run, "The network's last layer"), beside]
    return Section("Faults of the dataset", claims.dataset_faults(run, humans), figures, plots.GRAPHS)


def taxonomies(study: Study) -> Section:
    size = study.size
    plans = {
        "untrained": replace(size.vgg, probed=(0,)),
        "vgg": size.vgg,
        "resnet": size.resnet,
        "hierarchy-aware": replace(size.resnet, hierarchy_aware=True),
    }
    runs = {name: study.retrained("cnn" if plan == size.cnn else name, plan) for name, plan in plans.items()}
    figures = [plots.adequacy(runs, score) for score in ("direct_f", "transitive_f")]
    return Section("Taxonomies", claims.adequacy(runs), figures)


def pretrained(study: Study) -> Section:
    runs = tiny_imagenet.runs(study)
    alone = {name: [run] for name, run in runs.items()}
    figures = [plots.adequacy(alone, score) for score in ("direct_f", "transitive_f")]
    return Section("Tiny ImageNet", tiny_imagenet.checks(runs), figures)


def effvit(study: Study) -> Section:
    plan = study.size.effvit
    plans = {
        "EffVit": plan,
        "EffVit on growing images": replace(plan, recipe="effvit-growing"),
        "EffVit without the bypass": replace(plan, bypass=False),
    }
    runs = {
        name: study.run(name.lower().replace(" ", "-"), own, layers=BLOCKS["effvit"], lambdas=(1,))
        for name, own in plans.items()
    }
    figures = [plots.titled(plots.timeline(run, "accuracy", 1), name) for name, run in runs.items()]
    return Section("EffVit's early blocks", [claims.decline(run, name) for name, run in runs.items()], figures)


SECTIONS: dict[int, Callable[[Study], Section]] = dict(
    enumerate(
        (hubs, communities, assortativity, separability, robustness, dataset_faults, taxonomies, pretrained, effvit), 1
    )
)
