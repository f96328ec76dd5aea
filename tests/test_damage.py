"""Runs that are damaged, incomplete, or written by several at once."""

import io
import os
import subprocess
import time
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import psutil
import pytest

from confusion_atlas import AtlasWarning, open_run
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.runs.writer import lock_of
from confusion_atlas_app.library import Library
from confusion_atlas_app.server.dashboard import create_app
from inline_jobs import command
from worlds import ATLAS, CLASSES, TINY, files_of, until, workers


def flip_a_byte(file):
    entry, content = zipfile.ZipFile(file).getinfo("1.predicted.npy"), bytearray(file.read_bytes())
    content[entry.header_offset + 65 + entry.compress_size * 3 // 4] ^= 1
    file.write_bytes(content)


DAMAGES = {"flipped": flip_a_byte, "cut": lambda file: os.truncate(file, 900), "missing": os.unlink}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_epoch_is_named_the_rest_is_served_and_analysing_again_repairs_it(damage, world, run, analysed):
    DAMAGES[damage](run / "epochs" / "000002.npz")
    whole = open_run(analysed).table("confusions")
    named = f"000002.npz in the run tiny is {'missing' if damage == 'missing' else 'damaged'}"
    exported = command("export", run, "--table", "confusions")
    assert named in exported.stderr
    assert pd.read_csv(io.StringIO(exported.stdout))["count"].tolist() == whole.query("epoch != 2")["count"].tolist()
    with pytest.warns(AtlasWarning, match=named):
        assert set(open_run(run).table("edges")["epoch"]) == {1, 3}
    assert "Analysed 3 of 3" in world.analyze(run).summary and RunFolder(run).problems == []
    pd.testing.assert_frame_equal(open_run(run).table("confusions"), whole)


def test_a_server_drops_an_epoch_once_it_meets_the_damage(run, own_home):
    flip_a_byte(run / "epochs" / "000002.npz")
    key = list(RunFolder(run).headers[2].numbered(2))[1]
    server = create_app(Library(run, False)).server.test_client()
    assert server.get("/api/outline").json["series"][0]["epochs"] == [1, 2, 3]
    frame = server.get(f"/api/frame?epoch=2&layer={key.layer}&lam={key.lam or 0}&split={key.split}")
    assert "damaged" in frame.json["error"]
    assert server.get("/api/outline").json["series"][0]["epochs"] == [1, 3]


@pytest.mark.parametrize(("declared", "held"), [(10**12, 8), (600 * 10**6, 600 * 10**6)])
def test_a_small_file_cannot_ask_for_much_memory(run, declared, held):
    file = run / "epochs" / "000002.npz"
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("header.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": (declared,)})
        for start in range(0, held, 10**7):
            member.write(bytes(min(held - start, 10**7)))
    tracemalloc.start()
    problems = RunFolder(run).problems
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "000002.npz in the run tiny is damaged" in problems[0] and peak < 10**7


def test_a_run_keeps_the_cause_of_what_it_lacks_until_it_has_it(world, checkpoints, tmp_path):
    out, whole = tmp_path / "run", (checkpoints / "epoch_2.pth").read_bytes()
    for name in ("epoch_2.pth", "last.pth"):
        (checkpoints / name).write_bytes(whole[:500])
    summary = world.analyze(out, model=TINY, checkpoints=checkpoints, layers=["third"]).summary
    assert summary == f"Analysed 2 of 3 checkpoints into {out}. It lacks epoch 2."
    (problem,), note = RunFolder(out).problems, RunFolder(out).notes[0]
    assert problem.startswith("Epoch 2 was not analysed.") and "epoch_2.pth" in problem and "last.pth" in note

    (checkpoints / "epoch_2.pth").write_bytes(whole)
    (checkpoints / "last.pth").unlink()
    summary = world.analyze(out, model=TINY, checkpoints=checkpoints, layers=["third"]).summary
    assert summary == f"Analysed 3 of 3 checkpoints into {out}, 2 of them earlier."
    assert RunFolder(out).problems == [] and not (out / "gaps.json").exists()


@pytest.mark.slow
def test_taxonomy_and_attach_wait_for_another_writer(world, run, tmp_path, own_home):
    for file in (run / "thumbnails").iterdir():
        file.unlink()
    (tmp_path / "tree.csv").write_text(
        "child,parent\n"
        + "".join(f"{name},kind{at % 2}\n" for at, name in enumerate(CLASSES))
        + "kind0,all\nkind1,all\n"
    )
    lines = [
        ["attach", run, "--data", world.data],
        ["taxonomy", run, "--hierarchy", tmp_path / "tree.csv", "--epochs", "3"],
    ]
    before = files_of(run)
    with lock_of(run):
        commands = [subprocess.Popen([*ATLAS, *map(str, line)]) for line in lines]
        attach, task = commands[0].pid, until(lambda: job_process(own_home))
        until(lambda: is_idle(attach) and is_idle(task))
        assert files_of(run) == before
    assert [process.wait(120) for process in commands] == [0, 0]
    assert list((run / "thumbnails").iterdir()) and list((run / "taxonomies").glob("*.npz"))


def job_process(home):
    return next((process.pid for process in workers(home) if "confusion_atlas.jobs.task" in process.cmdline()), None)


def is_idle(pid):
    """It has started up, and only waits."""
    process = psutil.Process(pid)
    used = sum(process.cpu_times()[:2])
    time.sleep(1)
    return used > 0.5 and sum(process.cpu_times()[:2]) - used < 0.03 and process.status() == psutil.STATUS_SLEEPING
