"""What is made to be sent holds single samples only on request, and what is removed from a run is gone from it."""

import base64
import gzip
import io
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from audited import decide, table_of
from confusion_atlas import AtlasError, open_run
from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.importers.files import import_files
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import RunWriter
from confusion_atlas_app.cli import app
from worlds import files_of

MARKS = {
    "ids": b"train0",
    "texts": b"secret words",
    "metadata": b"ward-",
    "images": b"JFIF",
    "decisions": b"Reviewer A",
}


def unpacked(name, content):
    """The file's bytes with whatever it holds compressed or encoded, so that a search can find that."""
    if name.endswith((".zip", ".npz")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(member.encode() + unpacked(member, archive.read(member)) for member in archive.namelist())
    if name.endswith(".parquet"):
        table = pq.read_table(io.BytesIO(content))
        return content + repr((table.schema.metadata, table.to_pydict())).encode()
    if name.endswith(".html"):
        images = re.findall(rb"image/jpeg;base64,([\w+/=]+)", content)
        frames = re.search(rb'id="content"[^>]*>\s*([\w+/=]+)', content)[1]
        return content + gzip.decompress(base64.b64decode(frames)) + b"".join(map(base64.b64decode, images))
    return content


def bytes_of(run):
    return b"".join(unpacked(path.name, content) for path, content in files_of(run).items())


def export(*arguments):
    done = CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)
    return done.output


@pytest.fixture(scope="module")
def private(analysed, tmp_path_factory):
    """A reviewed run with ids, texts, metadata, images and features. Not to be changed."""
    run = RunFolder(shutil.copytree(analysed, tmp_path_factory.mktemp("private") / "private"))
    tables = {}
    for split in run.listed_splits:
        rows = range(len(run.samples(split)))
        with_text = run.samples(split).append_column("text", [[f"secret words {split} {row}" for row in rows]])
        tables[split] = with_text.append_column("metadata.ward", [[f"ward-{row}" for row in rows]])
    RunWriter(run.path, run.manifest).add_samples(tables)
    decide(run.path, {0: "drop", 90: "keep"}, "Reviewer A")
    table_of(run.path, "findings")
    return run.path


@pytest.mark.parametrize("extra", [None, *MARKS, "features"])
def test_a_copy_holds_what_was_asked_for_and_nothing_else(private, tmp_path, extra):
    said = export(private, "--out", tmp_path / "copy.zip", *(["--with", extra] if extra else []))
    content = unpacked("copy.zip", (tmp_path / "copy.zip").read_bytes())
    assert {name for name, mark in MARKS.items() if mark in content} == {extra} & MARKS.keys()
    assert (b"/features/" in content) == (extra == "features") and (b".predicted" in content) == bool(extra)
    assert (f"predictions and {extra}." if extra else "nothing of any single sample") in said

    shutil.unpack_archive(tmp_path / "copy.zip", tmp_path)
    copy = open_run(tmp_path / "private")
    assert copy.table("confusions").equals(open_run(private).table("confusions"))
    if extra == "decisions":
        assert copy.table("labels")["decision"].dropna().to_dict() == {0: "drop", 90: "keep"}


def test_a_page_holds_samples_only_on_request(private, tmp_path):
    marks = {"ids": b"/test0", "texts": MARKS["texts"], "metadata": MARKS["metadata"], "images": MARKS["images"]}
    for flags, expected in {"": set(), "--with ids": {"ids"}, "--with texts --images": {"texts", "images"}}.items():
        said = export(private, "--out", tmp_path / "page.html", *flags.split())
        content = unpacked("page.html", (tmp_path / "page.html").read_bytes())
        assert {name for name, mark in marks.items() if mark in content} == expected and "page.html holds" in said
    with pytest.raises(AtlasError, match="no part to include called 'text'"):
        export(private, "--out", tmp_path / "page.html", "--with", "text")


def test_what_analyze_is_told_to_remove_is_gone_from_every_file_and_the_decisions_stay(world, private, tmp_path):
    path = shutil.copytree(private, tmp_path / "run")
    assert all(mark in bytes_of(path) for mark in MARKS.values())
    said = world.analyze(path, drop_columns=["id", "text", "ward"], thumbnails_mb=0, keep_features=False)
    content = bytes_of(path)
    assert {name for name, mark in MARKS.items() if mark in content} == {"decisions"} and b".codes." not in content
    assert {"The run's thumbnails were deleted.", "The run's features were deleted."} <= set(said.notes)
    assert open_run(path).table("labels")["decision"].dropna().to_dict() == {0: "drop", 90: "keep"}


def test_dropped_ids_are_gone_from_notes_and_from_an_older_review_whose_decisions_stay(tmp_path):
    ids = [f"patient-{number}" for number in range(6)]
    pd.DataFrame({"id": ids, "true": list("aabbab"), "predicted": list("abbbaa")}).to_csv(
        tmp_path / "a.csv", index=False
    )
    pd.DataFrame({"id": ids[:4], "age": range(4)}).to_csv(tmp_path / "ages.csv", index=False)
    (path,) = import_files([tmp_path / "a.csv"], tmp_path / "run", metadata=tmp_path / "ages.csv")
    (path / "review").mkdir()
    (path / "review" / "decisions.json").write_text('[{"split":"val","row":2,"sample":"patient-2","action":"drop"}]')
    assert b"patient-4" in (path / "manifest.json").read_bytes()
    import_files([tmp_path / "a.csv"], path, metadata=tmp_path / "ages.csv", drop_columns=["id"])
    assert b"patient" not in bytes_of(path)
    assert open_run(path).table("labels")["decision"].dropna().to_dict() == {2: "drop"}


def test_a_header_and_a_carriage_return_stay_text_in_csv():
    texts = ["first\rsecond", 'a "quoted"\r\nline', "=2+2", "plain"]
    content = table_bytes(pd.DataFrame({"=1+1": texts, "number": np.arange(4)}), ".csv")
    assert pd.read_csv(io.BytesIO(content))["'=1+1"].tolist() == [*texts[:2], "'=2+2", "plain"]
    assert content.endswith(b"2\nplain,3\n")
