"""The RayCluster against KubeRay's schema, which no package index carries: make kuberay CRD=ray.io_rayclusters.yaml"""

import sys
from pathlib import Path

import jsonschema
import yaml

from tests.execution.test_infra import MANIFESTS


def closed(schema):
    """Kubernetes drops unknown fields in silence, where this check should fail."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return strict | {key: closed(value) for key, value in schema.items()}


if __name__ == "__main__":
    versions = yaml.load(Path(sys.argv[1]).read_text(), yaml.CSafeLoader)["spec"]["versions"]
    schema = next(version for version in versions if version["name"] == "v1")["schema"]["openAPIV3Schema"]
    jsonschema.validate(MANIFESTS["RayCluster"], closed(schema))
    print("valid")
