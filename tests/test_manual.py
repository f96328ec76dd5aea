"""The manual's lists of commands, options, arguments and columns are the code's, and its links lead somewhere."""

import inspect
import re
import shutil
from functools import reduce
from pathlib import Path

import pytest
from typer.main import get_command

import confusion_atlas
from audited import table_of
from confusion_atlas.exporters.tables import all_tables
from confusion_atlas.values.specs import Options
from confusion_atlas_app.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
FLAGS = {
    name: {flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts}
    for name, command in get_command(app).commands.items()
}
FRAME_COLUMNS = ["epoch", "layer", "lambda", "split", "seed"]


def rows_under(header):
    """The cells of each row of the reference's table whose header starts so."""
    lines = REFERENCE[REFERENCE.index(f"| {header} |") :].split("\n\n")[0].splitlines()[2:]
    return [line.strip("| ").split(" | ") for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def test_the_reference_lists_every_command():
    assert {quoted(row[0])[0].split()[0] for row in rows_under("Command")} == set(FLAGS)


def test_every_command_in_the_manual_has_the_options_that_it_is_given():
    checked = 0
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", " ")
        for command, rest in re.findall(r"confusion-atlas ([a-z]+)([^`#|\n]*)", text):
            assert set(re.findall(r"--[a-z-]+", rest)) <= FLAGS[command], (page.name, command, rest)
            checked += 1
    assert checked > 30


def test_the_reference_lists_every_option_of_an_analysis_with_its_flag():
    documented = {}
    for row in rows_under("Option"):
        flags = quoted(row[1])
        documented |= dict(zip(quoted(row[0]), flags or [None] * len(quoted(row[0])), strict=True))
    assert set(documented) == set(Options.model_fields)
    for name, flag in documented.items():
        assert flag in FLAGS["analyze"] if flag else f"--{name.replace('_', '-')}" not in FLAGS["analyze"], name


def test_the_reference_gives_each_function_s_arguments():
    signatures = re.findall(r"^\| `([\w.]+)\((.*?)\)` \|", REFERENCE, re.MULTILINE)
    signatures = [(name, arguments) for name, arguments in signatures if "AtlasCallback" not in name]
    assert {name.split(".")[0] for name, _ in signatures} == set(confusion_atlas.__all__) - {
        "AtlasError",
        "AtlasWarning",
    }
    for name, arguments in signatures:
        parameters = inspect.signature(reduce(getattr, name.split("."), confusion_atlas)).parameters
        assert set(re.findall(r"\w+", arguments)) == set(parameters) - {"self"}, name


@pytest.mark.filterwarnings("ignore::confusion_atlas.AtlasWarning")
def test_the_reference_gives_each_table_s_columns(faulty, tmp_path):
    run = shutil.copytree(faulty, tmp_path / "run")
    documented = {quoted(row[0])[0]: row for row in rows_under("Table")}
    assert set(documented) == set(all_tables())
    # These two take an inspection and a taxonomy, whose own tests read their columns.
    for name in sorted(documented.keys() - {"unusable", "taxonomy"}):
        _, by_frame, described = documented[name]
        columns = FRAME_COLUMNS * (by_frame == "Yes") + quoted(described)[0].split(", ")
        assert list(table_of(run, name))[: len(columns)] == columns, name


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors_of(file)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
