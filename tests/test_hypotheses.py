import base64
import io
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset

from confusion_atlas import AtlasError, Recorder
from confusion_atlas.experiments.image_changes import read_edit
from confusion_atlas.experiments.job import run_experiment
from confusion_atlas.experiments.stored import keep_upload, original, outcomes_of
from confusion_atlas.runs.folder import RunFolder
from confusion_atlas.values.specs import Experiment, ExperimentSpec
from tiny_net import Tiny
from worlds import CLASSES, NORMALISATION, Listener, fashion, tensors

COAT, PULLOVER = 4, 2


@pytest.fixture
def live(world, tmp_path):
    model = Tiny()
    model.load_state_dict(torch.load(world.checkpoints / "epoch_3.pth"))
    data = (TensorDataset(*tensors(split, 20)) for split in ("train", "test"))
    record = Recorder(model, *data, out=tmp_path / "run", classes=CLASSES, layers=["third"], lambdas=1, **NORMALISATION)
    record(3, force=True)
    return record, model, tmp_path / "run"


def test_a_live_model_is_run_on_changed_samples_and_the_result_stays_with_the_edge(live):
    record, model, path = live
    table = record.test_hypothesis("e_coat", "c_pullover", lambda batch: batch.flip(2))
    assert model.training
    inputs, labels = tensors("test", 20)
    coats = inputs[labels == COAT]
    rates = [(model.eval()(own).argmax(1) == PULLOVER).float().mean().item() for own in (coats, coats.flip(2))]
    assert rates[0] != rates[1] and table.loc[0, ["before", "after"]].tolist() == pytest.approx(rates)

    unchanged = record.test_hypothesis(COAT, PULLOVER, "greyscale")
    assert (unchanged["before"] == unchanged["after"]).all() and unchanged["samples"].tolist() == [20, 20]
    assert record.test_hypothesis(COAT, PULLOVER, "border", split="train")["samples"].tolist() == [4, 4]
    kept = [(each.experiment.epoch, each.experiment.split) for each in outcomes_of(RunFolder(path), COAT, PULLOVER)]
    assert kept == [(3, "train"), (3, "val"), (3, "val")] and not outcomes_of(RunFolder(path), PULLOVER, COAT)

    for arguments, message in [
        (("e_coat", "cardigan", "blur"), "cardigan"),
        ((COAT, COAT, "blur"), "two different classes"),
        ((COAT, PULLOVER, "sepia"), "no change 'sepia'"),
        ((COAT, PULLOVER, lambda batch: batch[:1]), "a row for each"),
    ]:
        with pytest.raises(AtlasError, match=message):
            record.test_hypothesis(*arguments)
    model.head.bias.data += 1
    with pytest.raises(AtlasError, match="would belong to no frame"):
        record.test_hypothesis(COAT, PULLOVER, "blur")


def test_an_image_is_saved_edited_and_tried(live, tmp_path):
    record, _, path = live
    sample, file = RunFolder(path).samples("val")["id"][85].as_py(), tmp_path / "coat.png"
    record.test_hypothesis(COAT, PULLOVER, sample=sample, save=file)
    assert np.array_equal(Image.open(file), fashion("test", 20)[0][85])
    with pytest.raises(AtlasError, match="may hold your edit"):
        record.test_hypothesis(COAT, PULLOVER, sample=sample, save=file)
    before, after = record.test_hypothesis(COAT, PULLOVER, file, sample=sample)["confidence"]
    assert before == pytest.approx(after)

    erased = Image.open(file).convert("RGBA")
    erased.putalpha(0)
    erased.save(file)
    assert record.test_hypothesis(COAT, PULLOVER, file, sample=sample)["confidence"][1] != pytest.approx(before)
    assert "transparent parts in grey" in outcomes_of(RunFolder(path), COAT, PULLOVER)[0].title

    shutil.rmtree(path / "thumbnails")
    record.test_hypothesis(COAT, PULLOVER, "blur")
    assert [each.pairs[0][0].jpeg is None for each in outcomes_of(RunFolder(path), COAT, PULLOVER)][:2] == [True, False]


def test_a_job_tests_the_checkpoint_of_its_epoch(world, run, checkpoints):
    def carry_out(**fields):
        experiment = Experiment(epoch=2, true=COAT, predicted=PULLOVER, **fields)
        analysis = world.spec(run, checkpoints=checkpoints)
        run_experiment(ExperimentSpec(out=run, analysis=analysis, experiment=experiment), Listener())
        return experiment

    folder = RunFolder(run)
    frame = folder.frame(folder.find(2))
    carry_out(change="blur")
    assert outcomes_of(folder, COAT, PULLOVER)[0].effects[0].before == frame.confusions.cell(COAT, PULLOVER) / 20

    png = original(folder, carry_out(change="none", sample=85))
    carry_out(change="upload", sample=85, upload=keep_upload(base64.b64encode(png).decode()))
    before, after = outcomes_of(folder, COAT, PULLOVER)[0].pairs[0]
    assert before.predicted == after.predicted == frame.predicted[85]

    (checkpoints / "epoch_2.pth").unlink()
    with pytest.raises(AtlasError, match="epoch 2 is no longer in"):
        carry_out(change="blur")


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_parts_turn_grey(mode):
    pixels = np.full((4, 4, 4), 255, np.uint8)
    pixels[:2] = 0
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "PNG")
    image, erased = read_edit(file.getvalue())
    assert erased and np.asarray(image.convert("L"))[:, 0].tolist() == [128, 128, 255, 255]
    with pytest.raises(AtlasError, match="cannot be read as an image"):
        read_edit(file.getvalue()[:30])
