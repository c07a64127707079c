"""Ray started by the product, and by an autoscaler."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import segmentation
from tests import servers
from tests.helpers import COMMAND, table

FAKE_CLOUD = "ray.autoscaler._private.fake_multi_node.node_provider"


def test_local_ray_talks_to_nothing_else_and_leaves_the_home_alone(rendered, tmp_path):
    segmentation.discover(rendered / "videos", tmp_path / "inline", steps=5)
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "HF_HUB_DISABLE"))}
    env |= {"HOME": str(home), "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}
    command = [*COMMAND, "discover", rendered / "videos", tmp_path / "ray", "--steps", "5", "--engine", "ray"]
    # In a namespace with only loopback, each attempt to reach further is counted as having no route.
    sealed = ["unshare", "--net", "sh", "-c", 'ip link set lo up && "$@" && cat /proc/net/snmp', "sh"]
    if not shutil.which("ip") or subprocess.run([*sealed, "true"], capture_output=True).returncode:
        pytest.skip("a network namespace needs root and iproute2")
    done = subprocess.run([*sealed, *command], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    names, counts = (line.split() for line in done.stdout.splitlines() if line.startswith("Ip:"))
    assert dict(zip(names, counts, strict=True))["OutNoRoutes"] == "0"
    assert table(tmp_path / "ray") == table(tmp_path / "inline")
    assert not list(home.iterdir())


@pytest.mark.slow
def test_workers_and_a_gpu_are_started_from_zero(rendered, tmp_path):
    node = {"node_config": {}, "min_workers": 0, "max_workers": 1}
    config = {
        "cluster_name": "test",
        "max_workers": 2,
        "provider": {"type": "external", "module": f"{FAKE_CLOUD}.FakeMultiNodeProvider",
                     "use_node_id_as_ip": True, "disable_node_updaters": True, "disable_launch_config_check": True},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": node | {"resources": {"CPU": 0}, "max_workers": 0},
            "cpu": node | {"resources": {"CPU": 1, "object_store_memory": 200_000_000}},
            "gpu": node | {"resources": {"CPU": 1, "GPU": 1, "object_store_memory": 200_000_000}},
        },
    }  # fmt: skip
    commands = "initialization setup head_setup worker_setup head_start_ray worker_start_ray".split()
    config |= {f"{name}_commands": [] for name in commands} | {"cluster_synced_files": [], "file_mounts": {}}
    config |= {"auth": {}, "docker": {}, "idle_timeout_minutes": 5, "upscaling_speed": 1.0}
    for copy in range(4):
        shutil.copytree(rendered / "videos", tmp_path / "in" / str(copy))
    with servers.ray_cluster(autoscaling=config) as cluster:
        command = [*COMMAND, "discover", tmp_path / "in", tmp_path / "out", "--steps", "5", "--method", "cte"]
        subprocess.run(command, env=cluster.env, check=True, timeout=120)
    assert segmentation.runs(tmp_path / "out")[0]["engine"]["network_jobs"]["gpu"] > 0
