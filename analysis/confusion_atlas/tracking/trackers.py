"""TensorBoard, MLflow and W&B behind one interface. Each library is imported only when it is asked for."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL.Image import Image

from confusion_atlas.exporters.table_files import table_bytes
from confusion_atlas.values.errors import AtlasError, import_extra

PAGE_FILE = "confusion-atlas.html"


class Tracker(ABC):
    """An experiment tracker. All that it is sent is named ``atlas/…``."""

    name: str

    @abstractmethod
    def send_epoch(self, time_axis: str, epoch: int, scores: Mapping[str, float], graph: Image) -> None:
        """Log the scores and the picture at that epoch, or at that step if the ``time_axis`` says so."""

    @abstractmethod
    def send_plan(self, plan: pd.DataFrame) -> None:
        """Log the plan as a table."""

    @abstractmethod
    def send_page(self, page: str) -> None:
        """Log the offline page."""


class TensorBoard(Tracker):
    name = "TensorBoard"

    def __init__(self, writer: Any) -> None:
        self._writer = writer

    def send_epoch(self, time_axis: str, epoch: int, scores: Mapping[str, float], graph: Image) -> None:
        for name, value in scores.items():
            self._writer.add_scalar(f"atlas/{name}", value, epoch)
        self._writer.add_image("atlas/graph", np.asarray(graph), epoch, dataformats="HWC")
        self._writer.flush()

    def send_plan(self, plan: pd.DataFrame) -> None:
        is_step = plan["action"].notna()
        remarks = [_markdown(text) for text in plan["text"][~is_step]]
        steps = [f"1. {_markdown(text)}" for text in plan["text"][is_step]]
        self._send_text("atlas/plan", "\n\n".join([*remarks, *steps]))

    def send_page(self, page: str) -> None:
        """TensorBoard shows no pages, so it goes beside the event files."""
        Path(self._writer.get_logdir(), PAGE_FILE).write_text(page, "utf-8")
        self._send_text("atlas/page", f"The page is `{PAGE_FILE}`, beside this run's event files.")

    def _send_text(self, name: str, markdown: str) -> None:
        self._writer.add_text(name, markdown)
        self._writer.flush()


def _markdown(text: str) -> str:
    """The text with character references for all that Markdown or HTML would interpret."""
    return re.sub(r"[\\`*_\[\]<>&#|\n]", lambda mark: f"&#{ord(mark[0])};", text)


class MLflow(Tracker):
    """Logs by the run's id, so that it goes on after the trainer has ended that run."""

    name = "MLflow"

    def __init__(self, client: Any = None, run_id: str | None = None) -> None:
        self._mlflow = import_extra("mlflow")
        self._client = client
        active = self._mlflow.active_run()
        self._run_id = run_id or (active and active.info.run_id)

    def _run(self) -> tuple[Any, str]:
        """The client and the run's id. Without a run so far, that is the active one, or else one of our own."""
        if self._run_id is None and self._mlflow.active_run():
            self._run_id = self._mlflow.active_run().info.run_id
        if self._run_id is None:
            with self._mlflow.start_run() as run:  # ended at once, since an active run would fail the user's next
                self._run_id = run.info.run_id
        self._client = self._client or self._mlflow.MlflowClient()
        return self._client, self._run_id

    def send_epoch(self, time_axis: str, epoch: int, scores: Mapping[str, float], graph: Image) -> None:
        client, run_id = self._run()
        for name, value in scores.items():
            client.log_metric(run_id, f"atlas/{name}", value, step=epoch, synchronous=True)
        client.log_image(run_id, graph, f"atlas/graph/{time_axis}_{epoch}.png")

    def send_plan(self, plan: pd.DataFrame) -> None:
        client, run_id = self._run()
        client.log_text(run_id, table_bytes(plan, ".csv").decode(), "atlas/plan.csv")

    def send_page(self, page: str) -> None:
        client, run_id = self._run()
        client.log_text(run_id, page, f"atlas/{PAGE_FILE}")


class WandB(Tracker):
    """Leaves W&B's step to the training: it drops whatever is logged at a step that it has passed."""

    name = "W&B"

    def __init__(self, run: Any = None) -> None:
        self._wandb = import_extra("wandb")
        self._given_run = run
        self._step_of_last_epoch: int | None = None

    def _run(self) -> Any:
        run = self._given_run or self._wandb.run
        if run is None:
            raise AtlasError("W&B has no run. Call wandb.init() before the training, and finish it afterwards.")
        return run

    def send_epoch(self, time_axis: str, epoch: int, scores: Mapping[str, float], graph: Image) -> None:
        run = self._run()
        if self._step_of_last_epoch is None:
            run.define_metric("atlas/*", step_metric=f"atlas/{time_axis}")
        elif self._step_of_last_epoch == run.step:
            run.log({}, commit=True)  # or this epoch would take the last one's place
        row = {time_axis: epoch, **scores, "graph": self._wandb.Image(graph)}
        run.log({f"atlas/{name}": value for name, value in row.items()}, commit=False)
        self._step_of_last_epoch = run.step

    def send_plan(self, plan: pd.DataFrame) -> None:
        self._run().log({"atlas/plan": self._wandb.Table(dataframe=plan)}, commit=False)

    def send_page(self, page: str) -> None:
        self._run().log({"atlas/page": self._wandb.Html(page, inject=False, data_is_not_path=True)}, commit=False)


def trackers_of(log: object) -> list[Tracker]:
    """The trackers that ``log=`` asks for: a SummaryWriter, ``"mlflow"``, ``"wandb"``, or a list of them."""
    if log is None or log is False:
        return []
    if isinstance(log, list | tuple):
        return [tracker for entry in log for tracker in trackers_of(entry)]
    if isinstance(log, Tracker):
        return [log]
    if log == "mlflow":
        return [MLflow()]
    if log == "wandb":
        return [WandB()]
    if hasattr(log, "add_scalar"):
        return [TensorBoard(log)]
    raise AtlasError(
        f"log cannot be {log!r}. Give a TensorBoard SummaryWriter, 'mlflow' or 'wandb'. "
        "True is for the callbacks, which then take the trainer's own logger."
    )
