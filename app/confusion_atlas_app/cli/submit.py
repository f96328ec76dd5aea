"""The commands whose work the worker does."""

import ast
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from confusion_atlas.values.errors import AtlasError
from confusion_atlas_app.cli import options as given
from confusion_atlas_app.cli.options import listed

if TYPE_CHECKING:
    from confusion_atlas.values.specs import AnalysisSpec, JobSpec


def analyze(
    model: Annotated[
        str,
        Option(
            metavar="SPEC",
            help="file.py:Factory, package.module:factory, torchvision:NAME, timm:NAME or hf:NAME.",
        ),
    ],
    data: given.Data,
    out: Annotated[Path | None, Option(metavar="RUN", help="The folder of the run to write.")] = None,
    checkpoints: Annotated[
        Path | None,
        Option(metavar="PATH", help="A checkpoint or a folder of them. Leave out for a pretrained model."),
    ] = None,
    model_arg: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An argument of the model's factory. Repeatable.")
    ] = None,
    layers: Annotated[
        str | None,
        Option(metavar="a,b", help="Names or patterns such as 'blocks.*'. By default, the stages."),
    ] = None,
    list_layers: Annotated[bool, Option("--list-layers", help="Show the layers with their shapes, and stop.")] = False,
    lambdas: Annotated[
        str, Option(metavar="0,1", help="0 probes for the model's predictions, 1 for the true labels.")
    ] = "0,1",
    mean: Annotated[
        str | None,
        Option(metavar="r,g,b", help="By default, a pretrained model's own or the training images'."),
    ] = None,
    std: Annotated[str | None, Option(metavar="r,g,b", help="As for --mean.")] = None,
    image_size: given.ImageSize = None,
    channels: Annotated[
        str | None,
        Option(metavar="rgb|bgr", help="bgr for a model that reads blue first. --mean and --std are in that order."),
    ] = None,
    setup_check: Annotated[
        bool, Option(help="Stop a new run if another preprocessing or order of the classes suits the model far better.")
    ] = True,
    classes: given.Classes = None,
    groups: given.Groups = None,
    target: Annotated[
        str | None,
        Option(metavar="NAME_OR_FILE", help="Probe for a grouping, or for a sample,label table's concepts."),
    ] = None,
    labels: given.Labels = None,
    metadata: given.Metadata = None,
    drop_column: given.DropColumn = None,
    keep_features: given.KeepFeatures = True,
    thumbnails_mb: given.ThumbnailsMb = None,
    control: given.Control = False,
    max_samples: given.MaxSamples = None,
    device: given.Device = "auto",
    precision: Annotated[
        str, Option(metavar="auto|float32", help="auto uses bfloat16 where the hardware gains from it.")
    ] = "auto",
    memory_gb: Annotated[float | None, Option(metavar="GB", help="Features beyond this budget go to disk.")] = None,
    recipe: Annotated[
        str,
        Option(metavar="pooled|paper", help="paper fits Adam on flattened activations, and is far slower."),
    ] = "pooled",
    seeds: Annotated[int, Option(metavar="N", help="With --recipe paper: fit each probe this many times.")] = 1,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the checkpoints over this Ray cluster.")
    ] = None,
    background: given.Background = False,
) -> None:
    """Probe a model's checkpoints, and write what the run still lacks."""
    from confusion_atlas.values.specs import AnalysisSpec, checked, options_of

    if out is None and not list_layers:
        raise AtlasError("Name the folder of the run to write, as in --out runs/first.")
    options = {
        "layers": listed(layers),
        "lambdas": listed(lambdas),
        "mean": listed(mean),
        "std": listed(std),
        "image_size": image_size,
        "channels": channels,
        "setup_check": setup_check,
        "classes": classes,
        "groups": groups,
        "target": target,
        "labels": labels,
        "metadata": metadata,
        "drop_columns": drop_column,
        "keep_features": keep_features,
        "thumbnails_mb": thumbnails_mb,
        "control": control,
        "max_samples": max_samples,
        "device": device,
        "precision": precision,
        "memory_gb": memory_gb,
        "recipe": recipe,
        "seeds": seeds,
    }
    spec = checked(
        AnalysisSpec,
        out=out or Path(),
        model=model,
        model_args=_model_arguments(model_arg or []),
        checkpoints=checkpoints,
        data=data,
        cluster=cluster,
        options=options_of(options),
    )
    if list_layers:
        _print_layers(spec)
    else:
        _run(spec, background)


def taxonomy(
    run: given.RunPath,
    hierarchy: Annotated[
        str | None,
        Option(metavar="FILE_OR_NAME", help="A child,parent table, a grouping, cifar100, imagenet or wordnet."),
    ] = None,
    senses: Annotated[
        Path | None,
        Option(metavar="FILE", help="A class,sense table that overrides the choice of WordNet senses."),
    ] = None,
    threshold: Annotated[
        float, Option(metavar="RHO", help="The correlation above which two neurons are linked.")
    ] = 0.3,
    embeddings: Annotated[str, Option(metavar="fastrp,node2vec", help="Either, or both.")] = "fastrp",
    epochs: Annotated[str | None, Option(metavar="1,6", help="By default, all.")] = None,
    background: given.Background = False,
) -> None:
    """Extract the class taxonomy that the network has learnt, and score it against a reference."""
    from confusion_atlas.runs.folder import read_manifest
    from confusion_atlas.taxonomy.spec import TaxonomySpec
    from confusion_atlas.values.specs import checked

    read_manifest(run)
    spec = checked(
        TaxonomySpec,
        out=run,
        hierarchy=hierarchy,
        senses=senses,
        threshold=threshold,
        embeddings=listed(embeddings),
        epochs=listed(epochs) or (),
    )
    _run(spec, background)


def train(
    data: given.Data,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the checkpoints go. Repeat the command to resume.")],
    network: Annotated[
        str, Option(metavar="NAME", help="convnet, resnet10, resnet18, resnet50, resnet152, vgg16, vit or effvit.")
    ] = "convnet",
    width: Annotated[int, Option(metavar="N", help="Of the first stage. The published CNNs have 64.")] = 32,
    depth: Annotated[int, Option(metavar="N", help="The number of blocks of vit or effvit.")] = 6,
    hierarchy_aware: Annotated[
        bool, Option("--hierarchy-aware", help="Give a ResNet a further classifier for each grouping.")
    ] = False,
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="muon, sgd, adamw, or the paper's graphic, effvit or effvit-growing. By default, the network's own.",
        ),
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="By default 12, or 71 with --recipe graphic.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the initial weights.")] = 0,
    order_seed: Annotated[int, Option(metavar="N", help="Of the order and augmentation of the data.")] = 0,
    run: Annotated[Path | None, Option("--run", metavar="RUN", help="Also analyse each epoch into this run.")] = None,
    groups: given.Groups = None,
    labels: given.Labels = None,
    image_size: given.ImageSize = None,
    keep_features: given.KeepFeatures = True,
    control: given.Control = False,
    max_samples: given.MaxSamples = None,
    device: given.Device = "auto",
    background: given.Background = False,
) -> None:
    """Train a reference network on small images, saving a checkpoint after each epoch."""
    from confusion_atlas.values.specs import TrainingSpec, checked, options_of

    if epochs is None:
        epochs = 71 if recipe == "graphic" else 12
    options = {
        "groups": groups,
        "labels": labels,
        "image_size": image_size,
        "keep_features": keep_features,
        "control": control,
        "max_samples": max_samples,
        "device": device,
    }
    spec = checked(
        TrainingSpec,
        out=out,
        data=data,
        network=network,
        width=width,
        depth=depth,
        hierarchy_aware=hierarchy_aware,
        recipe=recipe,
        epochs=epochs,
        seed=seed,
        order_seed=order_seed,
        run=run,
        options=options_of(options),
    )
    _run(spec, background)


def _run(spec: "JobSpec", background: bool) -> None:
    from confusion_atlas.jobs.client import submit
    from confusion_atlas.jobs.progress import follow

    job = submit(spec)
    if background:
        print(f"Queued job {job.id}. `confusion-atlas jobs` shows its progress.", file=sys.stderr)
    else:
        follow(job)


def _model_arguments(pairs: list[str]) -> dict[str, Any]:
    """The values of ``NAME=VALUE`` pairs: Python literals where they are such, and otherwise text."""
    arguments = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise AtlasError(f"--model-arg {name} has no value. Write it as in --model-arg classes=100.")
        try:
            arguments[name] = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            arguments[name] = text
    return arguments


def _print_layers(spec: "AnalysisSpec") -> None:
    from confusion_atlas.pipeline.commands import list_layers

    sys.path.insert(0, str(Path.cwd()))
    layers = list_layers(spec)
    width = max(len(layer.name) for layer, _ in layers)
    for layer, chosen in layers:
        shape = "×".join(map(str, layer.shape))
        print(f"{'*' if chosen else ' '} {layer.name:{width}}  {shape:14}  {layer.pooling}, {layer.features} features")
    print("* will be probed", file=sys.stderr)
