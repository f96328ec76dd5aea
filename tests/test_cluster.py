import numpy as np
import pytest

from confusion_atlas.jobs import client
from confusion_atlas.runs.folder import RunFolder, is_run
from worlds import ROOT, until


@pytest.mark.slow
def test_a_cluster_gives_the_local_result_even_if_a_node_is_lost(world, analysed, tmp_path, own_home, monkeypatch):
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps every node on loopback
    # Without this file, Ray asks the clouds' metadata addresses where it runs, even with its statistics turned off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    small = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
    out = tmp_path / "run"
    busy = tmp_path / "busy"
    cluster = Cluster(True, head_node_args={**small, "include_dashboard": False})
    try:
        second = cluster.add_node(**small)
        model = f"{ROOT / 'tests' / 'misbehaving_nets.py'}:StuckOnNode"
        arguments = {"node": second.node_id, "flag": str(busy)}
        job = client.submit(world.spec(out, model, model_args=arguments, cluster=cluster.address))
        until(busy.exists, 200)
        assert not is_run(out) or len(RunFolder(out).headers) < 3
        cluster.remove_node(second, allow_graceful=False)
        assert client.wait(job).problems == []
    finally:
        cluster.shutdown()
    remote, local = RunFolder(out), RunFolder(analysed)
    assert min(np.mean(remote.frame(key).predicted == local.frame(key).predicted) for key in local.records) >= 0.98
