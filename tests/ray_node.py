"""A further node, started as ray.cluster_utils starts one: `ray start` will not join a head on loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    parameters = RayParams(
        gcs_address=sys.argv[1],
        node_ip_address="127.0.0.1",
        num_cpus=1,
        num_gpus=1,
        object_store_memory=300_000_000,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        no_monitor=True,
        temp_dir=sys.argv[2],
    )
    node = Node(parameters, head=False)
    print("Ray runtime started")
    signal.pause()
