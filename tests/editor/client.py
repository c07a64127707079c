"""The editor's server, used as its page uses it."""

import io
import json
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import numpy as np
from PIL import Image

from segmentation.editor.desk import Desk
from segmentation.editor.server import listening, serving
from segmentation.segments import UNKNOWN
from segmentation.storage.out.edits import Journal
from segmentation.storage.out.runs import Out
from tests import servers
from tests.helpers import COMMAND

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Refused(Exception):
    """Its text is the status and the server's message."""


class Client:
    def __init__(self, url):
        self.url, self.origin = url, url.rsplit("/", 2)[0]

    def fetch(self, target, body=None, **headers):
        try:
            with _DIRECT.open(urllib.request.Request(self.url + target, body, headers)) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            raise Refused(f"{error.code} {error.read().decode()}") from None

    def get(self, name, **query):
        return json.loads(self.fetch(f"{name}?{urlencode(query)}"))

    def post(self, path, **body):
        return json.loads(self.fetch(path, json.dumps(body).encode(), Origin=self.origin))

    def picture(self, video, frame):
        return np.array(Image.open(io.BytesIO(self.fetch(f"frames?{urlencode({'video': video, 'first': frame})}")[4:])))

    def steps(self):
        return {step["name"]: step for step in self.get("state")["activity"]["steps"]}

    def numbers(self):
        return [(name, step["number"]) for name, step in self.steps().items() if step["number"]]

    def change(self, action, step=None, other=None, name=""):
        steps = self.steps()
        seen = {"step": steps.get(step), "other": steps.get(other)}
        return self.post("step", activity="default", action=action, name=name, **seen)["change"]

    def paint(self, video, *strokes, cuts=(), version=None):
        """Each stroke is a start, an end and a step's name, or None."""
        steps, version = self.steps(), version or self.get("recording", video=video)["version"]
        listed = [{"start": int(a), "end": int(b), "step": name and steps[name]["labels"][0]} for a, b, name in strokes]
        return self.post("correct", video=video, version=version, strokes=listed, cuts=cuts)["change"]

    def undo(self, change):
        return self.post("undo", change=change)["change"]

    def shown(self, video):
        """Each frame's step, once it has been learned."""
        servers.wait_for(lambda: not self.get("state", video=video)["recording"]["learning"])
        assert not self.get("state", video=video)["recording"]["fault"]
        found = self.get("recording", video=video)
        names = {label: name for name, step in self.steps().items() for label in step["labels"]}
        return np.repeat([names[label] for label in found["labels"]], np.diff(found["edges"]))

    def finished(self):
        return servers.wait_for(lambda: (job := self.get("state")["job"])["status"] != "running" and job)


@contextmanager
def editor(*places, **options):
    """OUT, and then any SOURCE."""
    with listening(0) as listener, closing(Desk(*places, **options)) as desk, serving(desk, listener) as url:
        yield Client(url)


@contextmanager
def command(*arguments):
    """`actionseg view`, in a process that has its `url`."""

    def interruptible():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    options = {"stdout": subprocess.PIPE, "text": True, "preexec_fn": interruptible}
    process = servers.start([*COMMAND, "view", *arguments, "--no-browser"], **options)
    try:
        process.url = process.stdout.readline().strip()
        yield process
    finally:
        servers.kill(process)


def stored(out, video):
    """Its corrections as OUT has them: each one's start, end and own label."""
    wholes = [whole.stretch for whole in Journal(Out(out)).read().recordings if whole.footage.video == video]
    rows = (row for one in wholes for row in zip(one.frames, one.frames[1:], one.labels, strict=False))
    return [row for row in rows if row[2] != UNKNOWN]
