"""The command that adds images to a run."""

import sys

from confusion_atlas_app.cli import options as given


def attach(run: given.RunPath, data: given.Data, thumbnails_mb: given.ThumbnailsMb = None) -> None:
    """Store thumbnails of a dataset's images in a run that has none."""
    from confusion_atlas.pipeline.thumbnails import attach_images
    from confusion_atlas.values.specs import options_of

    attached = attach_images(run, data, options_of({"thumbnails_mb": thumbnails_mb}).thumbnails_mb)
    print(f"Attached {attached:,} images to {run}.", file=sys.stderr)
