"""The job that fetches CIFAR-100 and attaches it to a run."""

from torchvision.datasets import CIFAR100

from confusion_atlas.datasets.download import download_archive
from confusion_atlas.pipeline.thumbnails import attach_images
from confusion_atlas.runs.cifar_images import DOWNLOAD_MEGABYTES
from confusion_atlas.runs.home import home
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import FetchSpec

DOWNLOAD_SHARE = 0.85
"""The download's part of the progress bar."""


def fetch_images(spec: FetchSpec, reporter: Reporter) -> str:
    """Download CIFAR-100 unless it is in the cache, attach its images, and return a summary."""

    def report_download(size: int) -> None:
        megabytes = min(size / 1e6, DOWNLOAD_MEGABYTES)
        message = f"Downloading CIFAR-100: {megabytes:.0f} of {DOWNLOAD_MEGABYTES} MB"
        reporter.progress(message, DOWNLOAD_SHARE * megabytes / DOWNLOAD_MEGABYTES)

    report_download(0)
    folder = home("datasets")
    download_archive(CIFAR100.url, CIFAR100.tgz_md5, folder / CIFAR100.filename, report_download)
    reporter.progress("Unpacking CIFAR-100", DOWNLOAD_SHARE)
    CIFAR100(folder, train=False, download=True)
    reporter.progress("Attaching the images", (1 + DOWNLOAD_SHARE) / 2)
    attached = attach_images(spec.out, f"cifar100:{folder}")
    return f"Attached {attached:,} images to {spec.out.name}."
