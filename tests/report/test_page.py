"""The report, in Chromium."""

import av
import pytest
from playwright.sync_api import expect

import segmentation
from segmentation.storage import open_store
from segmentation.video.synthetic import write_video
from tests import servers
from tests.browsers import launched, opened
from tests.helpers import HOSTILE, frame_labels

FILES = ["<img src=x onerror=alert(1)>.mp4", "=1+1.mkv", "a --> b & #1.avi"]


@pytest.fixture(scope="module")
def out(s3, rendered, tmp_path_factory):
    """On S3."""
    root, folder = f"s3://{servers.BUCKET}/viewed", tmp_path_factory.mktemp("viewed")
    for name, path, codec in zip(
        FILES, sorted((rendered / "videos").iterdir()), ["mpeg4", "mpeg2video", "msmpeg4"], strict=False
    ):
        with av.open(str(path)) as container:
            write_video(folder / name, (f.to_ndarray(format="rgb24") for f in container.decode(video=0)), codec=codec)
        open_store(root).write(f"in/{name}", (folder / name).read_bytes())
    segmentation.discover(f"{root}/in", f"{root}/out", steps=5)
    segmentation.name(f"{root}/out", {f"step-0{n}": name for n, name in enumerate([*HOSTILE, "</script><!--"], 1)})
    return f"{root}/out"


@pytest.fixture(scope="module")
def browser():
    with launched("chromium") as chromium:
        yield chromium


def test_the_file_opens_sorts_and_filters(browser, out, tmp_path):
    text = open_store(out).read("report.html")
    assert not any(
        secret.encode() in text for secret in (servers.QUIET["AWS_SECRET_ACCESS_KEY"], "X-Amz", "http://", "https://")
    )
    (tmp_path / "report.html").write_bytes(text)
    lengths = {video: len(labels) for video, labels in frame_labels(out).items()}
    with opened(browser, (tmp_path / "report.html").as_uri()) as page:
        expect(page.locator(".steps h3 span")).to_have_text([*HOSTILE, "</script><!--"])
        assert page.locator(".pictures img").evaluate_all("all => all.map(img => img.naturalWidth)") == [240] * 15
        names = page.locator(".row > span:first-child")
        page.get_by_label("Sort by").select_option("length")
        expect(names).to_have_text(sorted(FILES, key=lengths.get, reverse=True))
        page.get_by_label("Filter by name").fill("A -->")
        expect(names).to_have_text(FILES[2:])


def test_true_labels_lie_beside_the_ribbon(browser, rendered, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("\n".join((rendered / "labels.csv").read_text().splitlines()[:6]))
    segmentation.discover(rendered / "videos", tmp_path / "out", labels=labels, pictures=False)
    with opened(browser, (tmp_path / "out/report.html").as_uri()) as page:
        expect(page.locator(".row .ribbon")).to_have_count(5)
        expect(page.locator(".row", has_text="true labels")).to_contain_text("unit-01.mp4")
        asked = page.get_by_role("listitem").filter(has_text=": is it")
        expect(asked).to_have_count(8)
        expect(asked.filter(has_text="unit-01.mp4")).to_have_count(0)
