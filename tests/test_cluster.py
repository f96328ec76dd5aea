import numpy as np
import pytest

from confusion_atlas.jobs import client
from confusion_atlas.runs.folder import RunFolder, is_run
from worlds import ROOT, until


def test_a_cluster_gives_the_local_result_even_if_a_node_is_lost(world, analysed, tmp_path, own_home, monkeypatch):
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps every node on loopback
    small = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
    cluster, out, busy = (
        Cluster(True, head_node_args={**small, "include_dashboard": False}),
        tmp_path / "run",
        tmp_path / "busy",
    )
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
