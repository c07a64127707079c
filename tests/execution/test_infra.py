"""The deployment files, against the checkers that need no cloud. test_cluster.py runs their commands."""

import json
import subprocess
import tomllib
from importlib import metadata, resources

import botocore.session
import jsonschema
import yaml
from botocore.validate import validate_parameters
from cfnlint.decode import cfn_yaml
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

from segmentation.execution.gpu_pool import CPUS_PER_GPU
from segmentation.settings import DiscoverSettings
from tests.servers import BIN, ROOT

CLUSTER = yaml.safe_load((ROOT / "cluster.yaml").read_text())
STACK = cfn_yaml.load(ROOT / "infra/stack.yaml")["Resources"]
MANIFESTS = {
    document["kind"]: document
    for path in (ROOT / "infra/kubernetes").iterdir()
    for document in yaml.safe_load_all(path.read_text())
}


def check(*command):
    done = subprocess.run([BIN / command[0], *command[1:]], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_cluster_file_is_valid_for_ray_and_ec2():
    jsonschema.validate(CLUSTER, json.loads((resources.files("ray") / "autoscaler/ray-schema.json").read_text()))
    shape = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    profiles = {STACK[name]["Properties"]["InstanceProfileName"] for name in ("HeadProfile", "WorkerProfile")}
    for name, node in CLUSTER["available_node_types"].items():
        config = dict(node["node_config"])
        config["SubnetId"] = config.pop("SubnetIds")[0]  # Ray picks one
        validate_parameters(config | {"MinCount": 1, "MaxCount": 1}, shape)
        assert config["InstanceType"] in shape.members["InstanceType"].enum
        assert config["IamInstanceProfile"]["Name"] in profiles
        assert name == "head" or (node["min_workers"], config["InstanceMarketOptions"]["MarketType"]) == (0, "spot")


def test_the_stack_is_valid():
    check("cfn-lint", ROOT / "infra/stack.yaml")


def test_nothing_is_open_to_the_world_and_the_source_is_read_only():
    assert "0.0.0.0" not in json.dumps([STACK, CLUSTER, MANIFESTS])
    assert [rule["ToPort"] for rule in STACK["Nodes"]["Properties"]["SecurityGroupIngress"]] == [22]
    assert json.dumps(STACK).count("SourceBucket") == 2
    statements = STACK["DataAccess"]["Properties"]["PolicyDocument"]["Statement"]
    assert [s["Action"] for s in statements if "SourceBucket" in str(s)] == [["s3:ListBucket", "s3:GetObject"]]
    assert all(STACK["Results"]["Properties"]["PublicAccessBlockConfiguration"].values())


def test_the_manifests_are_valid_for_kubernetes(tmp_path):
    spec = MANIFESTS["RayCluster"]["spec"]
    groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]]
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"] for group in groups]
    built_in = [document for kind, document in MANIFESTS.items() if kind != "RayCluster"]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(built_in + pods))
    check("kubernetes-validate", "--strict", tmp_path / "all.yaml")


def test_rays_autoscaler_reads_the_ray_cluster():
    """As it does inside a KubeRay head. `make kuberay` checks the same file against KubeRay's own schema."""
    cluster = MANIFESTS["RayCluster"] | {"metadata": MANIFESTS["RayCluster"]["metadata"] | {"namespace": "default"}}
    nodes = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    sizes = {
        name: (node["max_workers"], node["resources"]["CPU"], node["resources"].get("GPU"))
        for name, node in nodes.items()
    }
    assert sizes == {"headgroup": (0, 1, None), "cpu": (16, 14, None), "gpu": (4, 14, 1)}


def test_the_image_matches_the_pinned_ray_and_has_its_files():
    lines = (ROOT / "infra/Dockerfile").read_text().splitlines()
    version, allowed = metadata.version("ray"), (ROOT / ".dockerignore").read_text().split()
    assert any(line.startswith(f"FROM rayproject/ray:{version}-") for line in lines)
    assert MANIFESTS["RayCluster"]["spec"]["rayVersion"] == version
    for name in (name for line in lines if line.startswith("COPY") for name in line.split()[2:-1]):
        assert (ROOT / name).exists() and f"!{name}" in allowed


def test_the_example_schedule_has_valid_options():
    shared = tomllib.loads((ROOT / "infra/nightly.toml").read_text())
    for archive in shared.pop("archive"):
        assert archive.pop("source").startswith("s3://") and "/out/" in archive.pop("out")
        assert DiscoverSettings.of(shared | archive).keep_runs == 14


def test_the_cluster_has_as_many_cores_for_each_gpu_as_a_job_asks_for():
    nodes = yaml.safe_load((ROOT / "cluster.yaml").read_text())["available_node_types"].values()
    cores, gpus = (sum(n.get("max_workers", 0) * n["resources"].get(kind, 0) for n in nodes) for kind in ("CPU", "GPU"))
    assert cores / gpus == CPUS_PER_GPU
