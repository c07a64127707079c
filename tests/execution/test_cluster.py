"""A real head and a second node with a logical GPU, on a real S3 server."""

import os
import random
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

import segmentation
from segmentation.storage import open_store
from segmentation.tsm.model_files import load_model
from segmentation.video.synthetic import write_video
from tests import servers
from tests.execution.test_infra import MANIFESTS, STACK
from tests.helpers import COMMAND, ROOT, failures, table, upload, write_archive

# The long form of the kill test: ACTIONSEG_KILLS=30.
KILLS = int(os.environ.get("ACTIONSEG_KILLS", 3))


@pytest.fixture(scope="module")
def cluster(s3):
    with servers.ray_cluster() as running:
        yield running


def test_a_submitted_job_gives_the_result_of_a_local_run(cluster, rendered, prefix, tmp_path):
    upload(rendered / "videos", f"{prefix}/in")
    open_store(prefix).write("in/bad.mp4", b"not a video")
    done = cluster.submit("python", "jobs/discover.py", f"{prefix}/in", f"{prefix}/out", "--steps", "5")
    assert done.returncode == 0 and "features: 5/5" in done.stdout, done.stdout + done.stderr
    segmentation.discover(rendered / "videos", tmp_path, steps=5)
    assert table(f"{prefix}/out") == table(tmp_path)
    assert list(failures(f"{prefix}/out")) == ["bad.mp4"]
    assert segmentation.runs(f"{prefix}/out")[0]["engine"] == {"name": "ray", "network_jobs": {"gpu": 1}}
    uploaded = list(cluster.folder.glob("ray/session_latest/runtime_resources/working_dir_files/*/*"))
    assert not {".venv", ".git", ".tools"} & {path.name for path in uploaded}


@pytest.mark.slow
def test_taec_on_shared_gpus_gives_the_result_of_a_local_run(cluster, prefix):
    write_archive(f"{prefix}/in", count=6)
    options = ["--steps", "4", "--method", "taec", "--gpu-fraction", "0.5"]
    subprocess.run([*COMMAND, "discover", f"{prefix}/in", f"{prefix}/out", *options], env=cluster.env, check=True)
    segmentation.discover(f"{prefix}/in", f"{prefix}/local", steps=4, method="taec")
    assert table(f"{prefix}/out") == table(f"{prefix}/local")
    assert list(segmentation.runs(f"{prefix}/out")[0]["engine"]["network_jobs"]) == ["gpu"]


def test_only_the_actors_that_hold_a_gpu_can_see_one(cluster):
    program = """if True:
        import functools, os
        from segmentation.execution.choice import open_engine
        from segmentation.execution.engine import on_device
        from segmentation.progress import Progress
        from segmentation.settings import RunSettings
        visible = functools.partial(os.getenv, "CUDA_VISIBLE_DEVICES")
        with open_engine(RunSettings(), Progress(quiet=True), recordings=1, size=0) as engine:
            print(engine.run("", lambda: [visible(), on_device(visible)], wants_gpu=True))"""
    done = subprocess.run([sys.executable, "-c", program], env=cluster.env, capture_output=True, text=True)
    assert "['', '0']" in done.stdout, done.stderr


@pytest.mark.slow
def test_two_workers_train_survive_a_kill_and_agree(cluster, rendered, prefix):
    upload(rendered / "videos", f"{prefix}/in")
    open_store(prefix).write("labels.csv", (rendered / "labels.csv").read_bytes())
    options = [
        "--labels",
        f"{prefix}/labels.csv",
        "--hands",
        "off",
        "--frames",
        "1",
        "--updates",
        "32",
        "--workers",
        "2",
    ]
    with ThreadPoolExecutor() as threads:
        job = threads.submit(cluster.submit, "python", "jobs/train.py", f"{prefix}/in", f"{prefix}/model", *options)
        work = open_store(f"{prefix}/model/work")
        servers.wait_for(lambda: job.done() or any(re.fullmatch(r"\w{32}\.json", e.key) for e in work.walk()), 240)
        workers = cluster.busy_workers("ray::RayTrainWorker")
        assert len(workers) == 2, job.result().stdout
        workers[1].kill()
    assert job.result().returncode == 0, job.result().stdout
    history = load_model(f"{prefix}/model").card.history
    assert [(part.update, part.workers, part.replicas_equal) for part in history] == [
        (update, 2, True) for update in range(4, 33, 4)
    ]
    assert not list(work.walk())

    done = cluster.submit("python", "jobs/predict.py", f"{prefix}/in", f"{prefix}/out", "--model", f"{prefix}/model")
    assert done.returncode == 0, done.stdout
    assert list(segmentation.runs(f"{prefix}/out")[0]["engine"]["network_jobs"]) == ["gpu"]
    scores = segmentation.evaluate(f"{prefix}/out", labels=f"{prefix}/labels.csv", matching="none")
    assert scores["result"]["with_background"]["mof"] > scores["equal_slices"]["with_background"]["mof"]


@pytest.mark.slow
def test_waiting_for_what_others_hold_is_told_and_ends(cluster, rendered, tmp_path):
    program = """if True:
        import ray, time
        ray.init()
        ray.get(ray.util.placement_group([{"CPU": 1}] * 2).ready())
        print("held", flush=True)
        time.sleep(300)"""
    write_archive(tmp_path / "in")
    labels = ["--labels", rendered / "labels.csv"]
    other = servers.start([sys.executable, "-c", program], cluster.env, stdout=subprocess.PIPE)
    try:
        assert other.stdout.readline() == b"held\n"
        command = [*COMMAND, "discover", tmp_path / "in", tmp_path / "out", "--wait-timeout", "7"]
        done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=100)
    finally:
        servers.kill(other)
    assert done.returncode == 1 and "waiting for a CPU: the cluster has 2, of which 0 free" in done.stderr
    assert "gave up waiting for a CPU after 7 s" in done.stderr

    options = [*labels, "--hands", "off", "--gpu-fraction", "0", "--workers", "3", "--wait-timeout", "12"]
    command = [*COMMAND, "train", rendered / "videos/unit-01.mp4", tmp_path / "model", *options]
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=100)
    assert done.returncode == 1 and done.stderr.endswith("waiting for 3 CPUs after 12 s; see --wait-timeout\n"), (
        done.stderr
    )


def scheduled_on_aws(dashboard, bucket):
    """The stack's script, with `docker exec` and `aws` as shell functions."""
    lines = STACK["NightlyCommand"]["Properties"]["Content"]["mainSteps"][0]["inputs"]["runCommand"]
    script = "\n".join(line if isinstance(line, str) else line["Fn::Sub"] for line in lines)
    script = script.replace("${Results}", bucket).replace("${AWS::Region}", "us-east-1")
    stand_ins = 'docker() { shift 4; "$@"; }; aws() { echo "$@"; }\n'
    return ["sh", "-c", stand_ins + script.replace("http://127.0.0.1:8265", dashboard)]


def scheduled_on_kubernetes(dashboard, bucket):
    container = MANIFESTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
    words = container["command"] + container["args"]
    return [w.replace("http://actionseg-head-svc:8265", dashboard).replace("my-results", bucket) for w in words]


@pytest.mark.parametrize("schedule", [scheduled_on_aws, scheduled_on_kubernetes])
@pytest.mark.slow
def test_each_schedules_own_command_line(cluster, prefix, schedule):
    write_archive(f"{prefix}/in")
    config = f'steps = 4\n[[archive]]\nsource = "{prefix}/in"\nout = "{prefix}/out"\n'

    def night(text):
        open_store(prefix).write("nightly.toml", text.encode())
        command = schedule(cluster.dashboard, prefix.removeprefix("s3://"))
        return subprocess.run(command, env=cluster.env, cwd=ROOT, capture_output=True, text=True)

    done = night(config)
    assert done.returncode == 0 and '"status": "published"' in done.stdout, done.stdout + done.stderr
    failed = night(f'{config}[[archive]]\nsource = "{prefix}/mistyped"\nout = "{prefix}/other"\n')
    assert failed.returncode == 1 and '"status": "unchanged"' in failed.stdout
    if schedule is scheduled_on_aws:
        assert "--metric-name Succeeded" in done.stdout and "--metric-name Failed" in failed.stdout


def test_a_relative_out_would_vanish_and_is_refused(cluster):
    done = cluster.submit("python", "jobs/discover.py", "tests", "out")
    assert done.returncode == 1 and "give a full path" in done.stdout


@pytest.mark.slow
def test_faults_reach_the_workers_too(cluster, rendered, prefix, proxy):
    """A flaky S3, a video that is replaced and one that is deleted; then a hang; then denied access."""
    source, videos = open_store(f"{prefix}/in"), sorted((rendered / "videos").iterdir())
    upload(rendered / "videos", source.root)
    faults = ["503", "drop", "cut"]
    meddling = {
        "unit-01.mp4": lambda: source.delete(["unit-01.mp4"]),
        "unit-02.mp4": lambda: source.write("unit-02.mp4", videos[0].read_bytes()),
    }

    def flaky(method, path):
        if method == "GET" and path.endswith("unit-03.mp4") and faults:
            return faults.pop()
        return meddling.pop(path.rpartition("/")[2], lambda: None)()

    def hang(method, path):
        def freeze():
            for worker in cluster.busy_workers():
                for decoder in worker.children():
                    decoder.suspend()

        if path.endswith("new.mp4"):
            threading.Timer(0.5, freeze).start()

    def night(fault):
        proxy.fault = fault
        command = [*COMMAND, "discover", source.root, f"{prefix}/out", "--steps", "5", "--hang-timeout", "3"]
        env = cluster.env | {"AWS_ENDPOINT_URL": proxy.endpoint}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)

    assert night(flaky).returncode == 0 and not faults and not meddling
    segmentation.discover(source.root, f"{prefix}/clean", steps=5)
    clean = table(f"{prefix}/clean")
    assert table(f"{prefix}/out") == clean

    write_video(long := cluster.folder / "new.mp4", np.zeros((3000, 48, 64, 3), np.uint8), fps=2)
    source.write("new.mp4", long.read_bytes())
    denied = night(lambda method, path: "deny" if path.endswith("new.mp4") else None)
    assert denied.returncode == 1 and "AccessDenied" in denied.stderr and "Traceback" not in denied.stderr
    assert night(hang).returncode == 0 and "hung" in failures(f"{prefix}/out")["new.mp4"]
    assert table(f"{prefix}/out") == clean


@pytest.mark.slow
def test_kills_at_random_moments(cluster, rendered, prefix):
    """Each round adds videos to a published archive, and kills a worker, a node or the driver meanwhile."""
    source, videos = open_store(f"{prefix}/in"), sorted((rendered / "videos").iterdir())
    source.write(videos[0].name, videos[0].read_bytes())
    segmentation.discover(source.root, f"{prefix}/old", steps=5)
    upload(rendered / "videos", source.root)

    def start(name):
        old, out = open_store(f"{prefix}/old"), open_store(f"{prefix}/{name}")
        for entry in old.walk():
            out.write(entry.key, old.read(entry.key))
        return out.root, servers.start([*COMMAND, "discover", source.root, out.root, "--steps", 5], cluster.env)

    out, driver = start("clean")
    servers.wait_for(cluster.busy_workers)
    began = time.monotonic()
    assert driver.wait() == 0
    seconds, old, clean = time.monotonic() - began, table(f"{prefix}/old"), table(out)

    rng, killed, round_ = random.Random(0), [], 0
    while len(killed) < KILLS:
        victim, round_ = ("worker", "driver", "node")[len(killed) % 3], round_ + 1
        out, driver = start(round_)
        servers.wait_for(cluster.busy_workers)
        time.sleep(delay := rng.uniform(0, seconds))
        workers = cluster.busy_workers()
        if driver.poll() is None and (workers or victim != "worker"):
            killed.append(victim)
            with suppress(psutil.NoSuchProcess):
                if victim == "node":
                    servers.kill(cluster.nodes.pop())
                else:
                    (driver if victim == "driver" else rng.choice(workers)).kill()
        status = driver.wait(300)
        print(f"{victim} at {delay:.1f} of {seconds:.1f} s: exit {status}, {len(killed)} killed")
        if victim == "driver":
            assert table(out) in (old, clean)
            segmentation.discover(source.root, out, steps=5)
        else:
            assert status == 0
        assert table(out) == clean and not failures(out)
        if len(cluster.nodes) < 2:
            cluster.add_node()
        servers.wait_for(lambda: not cluster.busy_workers())
