import os
import uuid

import pytest

from segmentation.video.synthetic import render_archive
from tests import servers
from tests.helpers import NO_DATA

servers.keep_local()


@pytest.fixture(scope="session")
def s3():
    with servers.s3_server() as (endpoint, client):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        yield client


@pytest.fixture
def prefix(s3):
    return f"s3://{servers.BUCKET}/{uuid.uuid4().hex}"


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    return str(tmp_path) if request.param == "local" else request.getfixturevalue("prefix")


@pytest.fixture
def proxy(s3, monkeypatch):
    with servers.faulty_proxy(s3.meta.endpoint_url) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.endpoint)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        yield running


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """Four short videos of one procedure in `videos/`, and `labels.csv`."""
    folder = tmp_path_factory.mktemp("rendered")
    render_archive(folder, videos=4)
    return folder


def pytest_collection_modifyitems(items):
    """The longest files first, so that the workers end together."""
    items.sort(
        key=lambda item: (
            item.path.stem not in ("test_train", "test_cluster", "test_local_ray", "test_faults", "test_docs")
        )
    )


def pytest_sessionfinish(session):
    """CI sets ACTIONSEG_NO_SKIPS, and installs all that the tests need but the benchmark recordings."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter and os.environ.get("ACTIONSEG_NO_SKIPS") else []
    for report in skipped:
        if NO_DATA not in report.longrepr[2]:
            reporter.write_line(f"\nUNEXPECTED SKIP {report.nodeid}: {report.longrepr[2]}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
