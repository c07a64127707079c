"""The report and `view`, in Chromium."""

import http.client
import json
import subprocess
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import av
import pytest
from playwright.sync_api import expect, sync_playwright

import segmentation
from segmentation.editor.server import ReportServer
from segmentation.storage import open_store
from segmentation.video.synthetic import write_video
from tests import servers
from tests.helpers import CHROMIUM, COMMAND, HOSTILE, frame_labels

FILES = ["<img src=x onerror=alert(1)>.mp4", "=1+1.mkv", "a --> b & #1.avi"]


@pytest.fixture(scope="module")
def out(s3, rendered, tmp_path_factory):
    """On S3. The videos are in codecs that browsers do not play."""
    root, folder = f"s3://{servers.BUCKET}/viewed", tmp_path_factory.mktemp("viewed")
    for name, path, codec in zip(
        FILES, sorted((rendered / "videos").iterdir()), ["mpeg4", "mpeg2video", "msmpeg4"], strict=False
    ):
        with av.open(str(path)) as container:
            write_video(folder / name, (f.to_ndarray(format="rgb24") for f in container.decode(video=0)), codec=codec)
        open_store(root).write(f"in/{name}", (folder / name).read_bytes())
    segmentation.discover(f"{root}/in", f"{root}/out", steps=5)
    open_store(root).write("in/later.mp4", (rendered / "videos/unit-04.mp4").read_bytes())
    segmentation.name(f"{root}/out", {f"step-0{n}": name for n, name in enumerate([*HOSTILE, "</script><!--"], 1)})
    return f"{root}/out"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM["executable_path"]:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**CHROMIUM)


@contextmanager
def opened(browser, url):
    """Fails on any script error, dialog, or request beyond the page's own address."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults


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


def test_a_click_plays_and_a_step_is_renamed(browser, out):
    server = servers.start([*COMMAND, "view", out, "--no-browser"], stdout=subprocess.PIPE, text=True)
    try:
        with opened(browser, server.stdout.readline().strip()) as page:
            for row in range(3):
                segment = page.locator(".row").nth(row).locator("i").nth(1)
                seconds = float(segment.get_attribute("data-end")) - float(segment.get_attribute("data-start"))
                segment.click(position={"x": 3, "y": 3})
                video = page.locator("video")
                servers.wait_for(
                    lambda video=video: video.evaluate("v => v.currentTime > 0.2 && v.videoWidth == 320"), 30
                )
                video.evaluate("v => { v.playbackRate = 16 }")
                servers.wait_for(lambda video=video: video.evaluate("v => v.ended"), 30)
                assert video.evaluate("v => v.currentTime") == pytest.approx(seconds, abs=0.15)
                page.keyboard.press("Escape")
            page.get_by_label("Name of =1+1").fill("<b>fit</b>")
            page.keyboard.press("Enter")
            expect(page.locator(".legend")).to_contain_text("<b>fit</b>")
        assert segmentation.name(out, {"<b>fit</b>": "=1+1"})["step-02"] == "=1+1"
    finally:
        servers.kill(server)


def test_only_its_own_page_and_videos_are_served(out):
    with ReportServer(out) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        host, path = urlsplit(server.url)[1:3]
        assert server.server_address[0] == "127.0.0.1"

        def status(method, target, **headers):
            connection = http.client.HTTPConnection(host)
            body = (
                json.dumps({"activity": None, "label": "step-01", "name": "taken over"}) if method == "POST" else None
            )
            connection.request(method, target, body, headers)
            return connection.getresponse().status

        assert status("GET", path) == status("GET", f"{path}clip?video=%3D1%2B1.mkv&start=1&end=2") == 200
        assert status("GET", "/") == status("GET", path, Host="rebound.example:80") == 403
        assert status("POST", f"{path}name") == status("POST", f"{path}name", Origin="http://other.example") == 403
        for video in ("later.mp4", "../out/segments.parquet", "s3://archive/viewed/in/later.mp4"):
            assert status("GET", f"{path}clip?video={video}&start=0&end=1") == 400
        assert status("GET", f"{path}../segments.parquet") == 400
        server.shutdown()
    assert "taken over" not in segmentation.name(out, {}).values()
