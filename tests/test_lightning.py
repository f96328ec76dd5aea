import pytest
import torch

from confusion_atlas import AtlasWarning
from confusion_atlas.runs.folder import RunFolder
from worlds import hits

lightning = pytest.importorskip("lightning")
from confusion_atlas.lightning import AtlasCallback  # noqa: E402
from lightning_net import QUICK, fit  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("loaders", [1, 2])
def test_the_run_has_lightning_s_own_accuracy_and_the_training_is_bit_identical(loaders, tmp_path, recwarn):
    options = {"module": {"loaders": loaders}, "check_val_every_n_epoch": 2, "max_epochs": 4}
    module = fit([AtlasCallback(tmp_path / "run", **QUICK)], **options)
    torch.testing.assert_close(module.state_dict(), fit(**options).state_dict(), rtol=0, atol=0)
    run = RunFolder(tmp_path / "run")
    assert list(run.headers) == [0, 1, 2, 3] and run.manifest.notes == [] and sum(module.seen[3, 0]) > 25
    for (epoch, loader), seen in module.seen.items():
        assert hits(run, epoch, ["val"][loader] if loaders == 1 else ["near", "far"][loader]) == (sum(seen), len(seen))
    assert AtlasWarning not in [warning.category for warning in recwarn]


def test_another_accuracy_than_the_logged_one_is_a_warning_with_both(tmp_path):
    with pytest.warns(AtlasWarning) as caught:
        module = fit([AtlasCallback(tmp_path / "run", **QUICK)], module={"shift": 1}, max_epochs=2)
    (message,) = [str(warning.message) for warning in caught if warning.category is AtlasWarning]
    ours = hits(RunFolder(tmp_path / "run"), 0)[0]
    assert f"val_acc = {sum(module.seen[0, 0]) / 50:.1%}, but the run has {ours / 50:.1%}" in message


@pytest.mark.parametrize("stop", ["max_steps", "early"])
def test_the_last_epoch_is_recorded_however_the_training_ends(stop, tmp_path):
    early = [lightning.pytorch.callbacks.EarlyStopping("val_acc", 1, 2, mode="max", check_on_train_epoch_end=True)]
    callbacks = [AtlasCallback(tmp_path / "run", every=5, **QUICK), *early * (stop == "early")]
    module = fit(callbacks, max_epochs=9, max_steps=25 if stop == "max_steps" else -1)
    assert list(RunFolder(tmp_path / "run").headers) == [0, module.current_epoch - 1] == [0, 2]
