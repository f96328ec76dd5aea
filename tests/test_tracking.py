"""What ``log=`` sends, read back from TensorBoard's event files, a local MLflow store and an offline W&B run."""

import base64
import gzip
import html
import io
import json
import os
import random
import re
import struct

import pandas as pd
import pytest
import torch
from PIL import Image

from confusion_atlas import AtlasError, AtlasWarning, Recorder, open_run
from confusion_atlas.jobs.queue import all_jobs
from confusion_atlas.runs.folder import RunFolder
from inline_jobs import in_place_of_workers, run_queued_jobs
from tiny_net import Tiny
from worlds import NORMALISATION, TINY, hits

# Before the libraries are imported, so that none of them reports anywhere.
os.environ.update(
    DO_NOT_TRACK="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_ALLOW_FILE_STORE="true",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_CONSOLE="off",
    WANDB_DISABLE_GIT="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_STATS="true",
    WANDB_X_DISABLE_MACHINE_INFO="true",
)
QUICK = {"layers": "third", "lambdas": 1, "max_samples": 100, **NORMALISATION}
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def quick_end(own_home, monkeypatch):
    """The audit runs in this process, and the page is a word. One test has the real page."""
    in_place_of_workers(monkeypatch, run_queued_jobs)
    monkeypatch.setattr("confusion_atlas.tracking.results.offline_page", lambda run: "<p>the page</p>")


@pytest.fixture
def writer(tmp_path):
    pytest.importorskip("tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path / "events") as writer:
        yield writer


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    mlflow = pytest.importorskip("mlflow")
    mlflow.set_tracking_uri((tmp_path / "mlruns").as_uri())
    mlflow.set_experiment("tests")
    yield mlflow
    mlflow.end_run()


@pytest.fixture
def wandb(tmp_path, monkeypatch):
    for name in ("DIR", "DATA_DIR", "CACHE_DIR", "CONFIG_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    wandb = pytest.importorskip("wandb")
    yield wandb
    wandb.teardown()


def events_in(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder), {"images": 0}).Reload()


def in_tensorboard(folder, name):
    return {event.step: event.value for event in events_in(folder).Scalars(name)}


def in_mlflow(mlflow, name):
    """The history of that metric in the store's only run, and the folder of that run's files."""
    [run] = mlflow.search_runs(search_all_experiments=True, output_format="list")
    history = mlflow.MlflowClient().get_metric_history(run.info.run_id, name)
    return {entry.step: entry.value for entry in history}, mlflow.artifacts.download_artifacts(run_id=run.info.run_id)


def wandb_history(folder):
    """The rows of the offline run's history. Its file is a LevelDB log of protocol buffers, after 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    [file] = folder.glob("wandb/offline-run-*/*.wandb")
    content = file.read_bytes()
    rows = []
    position = 7
    pending = b""
    while position + 7 <= len(content):
        if (left_in_block := -position % 32768) < 7:
            position += left_in_block
        _, length, kind = struct.unpack_from("<IHB", content, position)
        pending += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # a whole record, or the last part of one
            items = Record.FromString(pending).history.item
            rows.append({item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items})
            pending = b""
    return pd.DataFrame([row for row in rows if row]), file.parent / "files"


def in_wandb(folder, name, time_axis="epoch"):
    history, _ = wandb_history(folder)
    return history.dropna(subset=name).set_index(f"atlas/{time_axis}")[name].to_dict()


def accuracies(path):
    run = RunFolder(path)
    return pytest.approx({epoch: hits(run, epoch)[0] / hits(run, epoch)[1] for epoch in run.headers})


def record_checkpoints(world, out, after_each=lambda epoch: None, **options):
    model = Tiny()
    record = Recorder(model, world.data, out=out, **QUICK, **options)
    for epoch in (1, 3):
        model.load_state_dict(torch.load(world.checkpoints / f"epoch_{epoch}.pth"))
        assert record(epoch)
        after_each(epoch)
    return record


def atlas_warnings(recwarn):
    return [str(warning.message) for warning in recwarn if warning.category is AtlasWarning]


@pytest.mark.slow
def test_each_tracker_gets_the_scores_the_graph_the_plan_and_a_page_without_samples(
    world, writer, mlflow, wandb, own_home, tmp_path, monkeypatch, recwarn
):
    in_place_of_workers(monkeypatch, run_queued_jobs)
    with wandb.init():
        record_checkpoints(world, tmp_path / "run", log=[writer, "mlflow", "wandb"]).finish()
    assert atlas_warnings(recwarn) == [] and mlflow.active_run() is None

    run = open_run(tmp_path / "run")
    probe = run.table("confusions").query("layer == 'third' and split == 'val'")
    probe_hits = probe.query("true == predicted").groupby("epoch")["count"].sum()
    probe_accuracies = pytest.approx((probe_hits / probe.groupby("epoch")["count"].sum()).to_dict())
    for name, expected in (("accuracy", accuracies(run.path)), ("probe_accuracy/third", probe_accuracies)):
        assert in_tensorboard(tmp_path / "events", f"atlas/val/{name}") == expected
        assert in_mlflow(mlflow, f"atlas/val/{name}")[0] == expected
        assert in_wandb(tmp_path, f"atlas/val/{name}") == expected

    events = events_in(tmp_path / "events")
    artifacts = tmp_path / in_mlflow(mlflow, "atlas/val/accuracy")[1] / "atlas"
    history, files = wandb_history(tmp_path)
    last_row = history.iloc[-1]
    pictures = [
        io.BytesIO(events.Images("atlas/graph")[1].encoded_image_string),
        artifacts / "graph" / "epoch_3.png",
        files / last_row["atlas/graph.path"],
    ]
    first_picture = Image.open(artifacts / "graph" / "epoch_1.png").tobytes()
    assert len({first_picture, *(Image.open(picture).tobytes() for picture in pictures)}) == 2

    plan = run.table("plan")["text"].tolist()
    steps = len(plan)
    plan += atlas_warnings(recwarn)
    assert plan and pd.read_csv(artifacts / "plan.csv")["text"].tolist() == plan
    table = json.loads((files / last_row["atlas/plan.path"]).read_text())
    assert pd.DataFrame(table["data"], columns=table["columns"])["text"].tolist() == plan
    listed = events.Tensors("atlas/plan/text_summary")[0].tensor_proto.string_val[0].decode()
    numbered = [f"1. {text}" for text in plan[:steps]]
    assert html.unescape(listed).split("\n\n") == plan[steps:] + numbered

    pages = [tmp_path / "events" / "confusion-atlas.html", artifacts / "confusion-atlas.html"]
    [page] = {file.read_text("utf-8") for file in (*pages, files / last_row["atlas/page.path"])}
    content = gzip.decompress(base64.b64decode(re.search(r"H4sI[\w+/=]+", page)[0])).decode()
    assert "a_top" in content and "data:image/jpeg" not in page + content
    assert not any(sample.rpartition("/")[2] in page + content + listed for sample in run.table("samples")["sample"])


@pytest.mark.parametrize("first", ["training", "recorder"])
def test_w_and_b_keeps_what_the_training_logs_at_its_own_steps(first, wandb, tmp_path):
    from confusion_atlas.tracking.trackers import WandB

    tracker = WandB()
    actions = {
        "training": lambda epoch: wandb.log({"loss": 10 - epoch}, step=epoch),
        "recorder": lambda epoch: tracker.send_epoch("epoch", epoch, {"score": epoch / 4}, Image.new("RGB", (4, 4))),
    }
    with wandb.init():
        for epoch in range(3):
            for name in sorted(actions, key=lambda name: name != first):
                actions[name](epoch)
    history, _ = wandb_history(tmp_path)
    assert history.set_index("_step")["loss"].to_dict() == {0: 10, 1: 9, 2: 8}
    assert in_wandb(tmp_path, "atlas/score") == {0: 0, 1: 0.25, 2: 0.5}


def test_a_failing_tracker_stops_neither_the_training_nor_the_others(
    world, writer, wandb, quick_end, tmp_path, recwarn
):
    class Failing:
        def add_scalar(self, *arguments):
            raise ConnectionError(f"no answer {random.random()}")

    state = random.getstate()
    record_checkpoints(world, tmp_path / "run", log=[Failing(), "wandb", writer]).finish()
    assert random.getstate() == state
    assert in_tensorboard(tmp_path / "events", "atlas/val/accuracy") == accuracies(tmp_path / "run")
    assert (tmp_path / "events" / "confusion-atlas.html").read_text() == "<p>the page</p>"
    said = "\n".join(atlas_warnings(recwarn))
    assert "Epoch 3 was not sent to TensorBoard. ConnectionError: no answer" in said
    assert "The plan was not sent to W&B. W&B has no run. Call wandb.init()" in said


def test_nothing_is_sent_unless_asked_and_a_wrong_log_is_refused_at_once(world, mlflow, own_home, tmp_path):
    with mlflow.start_run() as run:
        record_checkpoints(world, tmp_path / "run").finish()
    assert mlflow.get_run(run.info.run_id).data.metrics == {} and all_jobs() == []
    for log in ("tensorboard", True):
        with pytest.raises(AtlasError, match=f"log cannot be {log!r}. Give a TensorBoard SummaryWriter"):
            Recorder(Tiny(), world.data, out=tmp_path / "other", log=log)


def test_an_epoch_that_the_worker_measures_is_sent_once_that_is_done(world, writer, quick_end, tmp_path, monkeypatch):
    in_place_of_workers(monkeypatch, lambda: None)
    record = record_checkpoints(
        world,
        tmp_path / "run",
        lambda epoch: epoch == 1 and run_queued_jobs(),
        spec=TINY,
        setup_check=False,
        log=writer,
    )
    assert list(in_tensorboard(tmp_path / "events", "atlas/val/accuracy")) == [1]
    in_place_of_workers(monkeypatch, run_queued_jobs)
    record.finish()
    assert [event.step for event in events_in(tmp_path / "events").Scalars("atlas/val/accuracy")] == [1, 3]
    assert in_tensorboard(tmp_path / "events", "atlas/val/accuracy") == accuracies(tmp_path / "run")


def test_lightning_s_own_loggers_are_found(writer, mlflow, wandb, quick_end, tmp_path, recwarn):
    loggers = pytest.importorskip("lightning.pytorch.loggers")
    import lightning_net
    from confusion_atlas.lightning import AtlasCallback

    own = [
        loggers.CSVLogger(tmp_path),
        loggers.TensorBoardLogger(tmp_path, "board", "first"),
        loggers.MLFlowLogger(tracking_uri=mlflow.get_tracking_uri()),
        loggers.WandbLogger(save_dir=tmp_path),
    ]
    lightning_net.fit([AtlasCallback(tmp_path / "run", log=True, **lightning_net.QUICK)], logger=own, max_epochs=2)
    wandb.finish()
    assert atlas_warnings(recwarn) == []
    assert_all_have_the_run(tmp_path, tmp_path / "board" / "first", mlflow, "epoch")

    lightning_net.fit([AtlasCallback(tmp_path / "other", log=True, **lightning_net.QUICK)], max_epochs=1)
    assert ["log=True needs a trainer that logs" in text for text in atlas_warnings(recwarn)] == [True]
    assert list(RunFolder(tmp_path / "other").headers) == [0]


def assert_all_have_the_run(folder, events, mlflow, time_axis):
    expected = accuracies(folder / "run")
    logged, artifacts = in_mlflow(mlflow, "atlas/val/accuracy")
    assert len(logged) == 2 and logged == expected
    assert in_tensorboard(events, "atlas/val/accuracy") == expected
    assert len(events_in(events).Scalars("atlas/val/accuracy")) == 2
    assert in_wandb(folder, "atlas/val/accuracy", time_axis) == expected
    assert (events / "confusion-atlas.html").exists() and (folder / artifacts / "atlas" / "plan.csv").exists()
    assert "atlas/page.path" in wandb_history(folder)[0]


@pytest.mark.slow
def test_the_trainer_s_own_trackers_are_found_and_get_the_end_though_it_has_closed_them(
    writer, mlflow, wandb, quick_end, tmp_path, monkeypatch, recwarn
):
    from test_transformers import QUICK, AtlasCallback, save_base, train

    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", str(tmp_path / "board"))
    callback = AtlasCallback(tmp_path / "run", log=True, **QUICK)
    options = {"report_to": ["tensorboard", "mlflow", "wandb"], "max_steps": 4, "eval_steps": 2}
    train(save_base(tmp_path / "base"), tmp_path / "out", [callback], **options)
    wandb.finish()
    assert atlas_warnings(recwarn) == [] and mlflow.active_run() is None
    assert_all_have_the_run(tmp_path, tmp_path / "board", mlflow, "step")
