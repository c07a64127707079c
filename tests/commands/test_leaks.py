"""No secret leaves, and a caller's process is left as it was."""

import json
import os
import subprocess
import sys

import pytest

import segmentation
from segmentation.redaction import without_secrets
from segmentation.storage import open_store
from tests.helpers import cli, failures, table, write_archive

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("at http://me:hunter2@host:9/b/k: no", "at http://host:9/b/k: no"),
        ("s3://KEY:hun/ter+2@@bucket/key", "s3://bucket/key"),
        ("https://hunter2@host/x", "https://host/x"),
        ('"https://h/a.mp4?X-Amz-Date=1&X-Amz-Signature=hunter2&x=1": no', '"https://h/a.mp4": no'),
        ("https://h/a.mp4?sv=1&sig=hunter2 is", "https://h/a.mp4 is"),
        ("s3://bucket/me@home/what?.mp4", "s3://bucket/me@home/what?.mp4"),
        ("http://host:9000/me@home", "http://host:9000/me@home"),
    ],
)
def test_secrets_are_cut_from_uris(text, plain):
    assert without_secrets(text) == plain


def stored(out):
    store = open_store(out)
    keys = [entry.key for entry in store.walk()]
    tables = [str(table(out, key)).encode() for key in keys if key.endswith(".parquet")]
    return b"".join([*map(store.read, keys), *tables])


def test_no_credential_is_stored(prefix):
    write_archive(f"{prefix}/in")
    signed = f"?X-Amz-Credential=test&X-Amz-Signature={SECRET}"
    rows = [f"{prefix}/in/r0{n}.npy{signed}" for n in range(7)] + [f"s3://key:{SECRET}@{prefix[5:]}/in/gone.npy"]
    open_store(prefix).write("list.csv", "\n".join(["video", *rows]).encode())
    assert segmentation.discover(f"{prefix}/list.csv", f"{prefix}/out", steps=4).videos == 6
    assert list(failures(f"{prefix}/out")) == [f"{prefix}/in/gone.npy", f"{prefix}/in/r06.npy"]
    everything = stored(f"{prefix}/out")
    assert SECRET.encode() not in everything and os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in everything


def test_no_message_has_a_password(tmp_path):
    write_archive(tmp_path / "in")
    segmentation.discover(tmp_path / "in", out := tmp_path / "out", steps=4)
    (tmp_path / "nightly.toml").write_text(f'[[archive]]\nsource = "in"\nout = "s3://key:{SECRET}@bucket/out"')
    for endpoint, arguments in [
        (f"http://me:{SECRET}@127.0.0.1:9", ["discover", "s3://bucket/in", out]),
        (f"me:a b{SECRET}@127.0.0.1:9", ["discover", "s3://bucket/in", out]),
        ("http://127.0.0.1:9", ["discover", f"s3://key:{SECRET}@bucket/in", out]),
        ("http://127.0.0.1:9", ["discover", tmp_path / "in", out, "--weights", f"https://127.0.0.1/w?token={SECRET}"]),
        ("http://127.0.0.1:9", ["nightly", tmp_path / "nightly.toml"]),
    ]:
        done = cli(*arguments, env=os.environ | {"AWS_ENDPOINT_URL": endpoint, "AWS_MAX_ATTEMPTS": "1"})
        assert done.returncode and "Traceback" not in done.stderr, done.stderr
        assert SECRET not in done.stdout + done.stderr and SECRET.encode() not in stored(out)


def test_every_library_is_limited_during_a_job_and_free_afterwards(rendered, tmp_path):
    """In a new process, where the job itself is the first to load torch and SciPy's BLAS."""
    program = f"""if True:
        import json, segmentation, threadpoolctl
        from segmentation.methods.consensus import stages as consensus
        counts = lambda: [library["num_threads"] for library in threadpoolctl.threadpool_info()]
        label, during = consensus._label, []
        consensus._label = lambda *arguments: (label(*arguments), during.extend(counts()))[0]
        segmentation.discover({str(rendered / "videos/unit-01.mp4")!r}, {str(tmp_path)!r}, steps=3, pictures=False)
        import numpy, torch
        after = [*counts(), torch.get_num_threads()]
        torch.set_num_threads(3)
        segmentation.StepDiscovery(2).fit([numpy.arange(80.0).reshape(40, 2)])
        print(json.dumps([during, after, torch.get_num_threads()]))"""
    env = os.environ | {"OMP_NUM_THREADS": "2", "MKL_DYNAMIC": "false"}
    during, after, own = json.loads(subprocess.check_output([sys.executable, "-c", program], env=env))
    assert len(during) >= 4 and set(during) == {1}
    assert set(after) == {2} and own == 3
