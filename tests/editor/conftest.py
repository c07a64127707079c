import shutil

import pytest

import segmentation
from tests.helpers import write_archive


@pytest.fixture(scope="session")
def _drafted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafted")
    truth = write_archive(folder / "in")
    segmentation.discover(folder / "in", folder / "out", steps=4)
    return folder, truth


@pytest.fixture
def draft(_drafted, tmp_path):
    """SOURCE, OUT and the true steps of six feature files. Their four steps have been discovered."""
    source, out = (shutil.copytree(_drafted[0] / name, tmp_path / name) for name in ("in", "out"))
    segmentation.discover(source, out, moved=True)
    return source, out, _drafted[1]
