"""The command that looks at a dataset before any training."""

from typing import Annotated

from typer import Argument, Option

from confusion_atlas_app.cli import options as given


def inspect(
    data: Annotated[
        str,
        Argument(metavar="DATA", help="A folder of images, a table that labels images, or a table of texts."),
    ],
    out: given.Out,
    model: Annotated[
        str | None,
        Option(metavar="SPEC", help="A pretrained model, as for analyze. By default DINOv2, or MiniLM for texts."),
    ] = None,
    image_size: given.ImageSize = None,
    classes: given.Classes = None,
    thumbnails_mb: given.ThumbnailsMb = None,
    device: given.Device = "auto",
) -> None:
    """Find doubtful labels, duplicates, leaks and outliers in a dataset, with no model of your own."""
    from confusion_atlas.findings.ranking import findings
    from confusion_atlas.inspecting.inspection import inspect_dataset
    from confusion_atlas.jobs.analyses import prepare_table
    from confusion_atlas.jobs.progress import reporting
    from confusion_atlas.values.specs import options_of
    from confusion_atlas.views.viewed_run import ViewedRun

    options = {"image_size": image_size, "classes": classes, "thumbnails_mb": thumbnails_mb, "device": device}
    with reporting() as reporter:
        inspect_dataset(data, out, model, options_of(options), reporter)
        reporter.progress("Auditing the samples", 0)
        prepare_table(ViewedRun(out), "suspects")
    run = ViewedRun(out)
    found = findings(run, computing=["quick"])
    for line in [*(finding.text for finding in found.found), *found.unable, *run.notes]:
        print(line)
    print(f"Open the run with: confusion-atlas serve {out}")
