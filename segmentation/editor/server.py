"""`view`: the report on loopback, where segments play and steps can be named."""

import json
import math
import secrets
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from segmentation.analysis.statistics import describe
from segmentation.archive.steps.names import apply_names
from segmentation.errors import ActionsegError, BadRecording
from segmentation.features.decoding import decoded
from segmentation.report.page import render
from segmentation.storage import Location, open_parent
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.results import Result
from segmentation.storage.out.runs import Out
from segmentation.storage.source.recordings import Recording, recording_uri
from segmentation.storage.source.suffixes import on_disk
from segmentation.video.isolation import stop_child
from segmentation.video.seeking import clip

_LONGEST_CLIP_S, _PATIENCE_S, _LARGEST_REQUEST = 600, 60, 1 << 16
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReportServer(ThreadingHTTPServer):
    """Answers only below a random path, which another page or another user of the machine cannot know."""

    def __init__(self, out: Location, port: int = 0) -> None:
        self.out = Out(out)
        self._kept = Kept(self.out)
        self._shown = self._kept.current()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise ActionsegError(f"cannot listen on port {port}: {error}") from None
        self.secret = f"/{secrets.token_urlsafe(24)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.secret}"

    def server_bind(self) -> None:
        """Without the base class's look-up of the host's name."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def _result(self) -> Result:
        if self.out.head().run != self._shown.record.run:
            self._shown = self.out.current()
        return self._shown

    def page(self) -> bytes:
        result = self._kept.named(self._result())
        return render(result, describe(result), live=True)

    def clip(self, video: str, start: float, end: float) -> Iterable[bytes]:
        result = self._result()
        if video not in result.segments or not (0 <= start <= end < math.inf):
            raise ActionsegError("the result has no such stretch of video")
        store, key = open_parent(uri := recording_uri(result.record.folder, video))
        if not store.find(key):
            store, key = open_parent(on_disk(uri))
        end = min(end, start + _LONGEST_CLIP_S)
        stretch = partial(clip, start=start, end=end, length_s=result.segments[video].edges[-1])
        pieces = decoded(Recording(video, result.activities[video], store, store.stat(key)), stretch, _PATIENCE_S)
        return chain([next(pieces)], pieces)


class _Handler(BaseHTTPRequestHandler):
    server: ReportServer

    def _reply(self, status: HTTPStatus, kind: str, pieces: Iterable[bytes]) -> None:
        self.send_response(status)
        for header in (_HEADERS | {"Content-Type": kind}).items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError, ActionsegError, BadRecording):
            for piece in pieces:
                self.wfile.write(piece)

    def _is_ours(self) -> bool:
        """The Host shuts out a name that was rebound to loopback, and the Origin any other page."""
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        own_page = origin == f"http://{host}" or (origin is None and self.command == "GET")
        knows = secrets.compare_digest(self.path[: len(self.server.secret)].encode(), self.server.secret.encode())
        return knows and own_page and host.rpartition(":")[0] in ("127.0.0.1", "localhost")

    def _answer(self) -> tuple[str, Iterable[bytes]]:
        url = urlsplit(self.path[len(self.server.secret) :])
        match self.command, url.path:
            case "GET", "":
                return "text/html; charset=utf-8", [self.server.page()]
            case "GET", "clip":
                query = dict(parse_qsl(url.query))
                return "video/mp4", self.server.clip(query["video"], float(query["start"]), float(query["end"]))
            case "POST", "name":
                asked = json.loads(self.rfile.read(max(min(int(self.headers["Content-Length"]), _LARGEST_REQUEST), 0)))
                wanted = {str(asked["label"]): str(asked["name"])}
                names = apply_names(self.server.out.store.root, wanted, asked["activity"])
                return "application/json", [json.dumps(names).encode()]
        raise ActionsegError("no such page")

    def do_GET(self) -> None:
        try:
            if self._is_ours():
                self._reply(HTTPStatus.OK, *self._answer())
            else:
                self._reply(HTTPStatus.FORBIDDEN, "text/plain", [b"open the address that actionseg view printed"])
        except (ActionsegError, BadRecording, KeyError, ValueError, TypeError) as error:
            self._reply(HTTPStatus.BAD_REQUEST, "text/plain; charset=utf-8", [str(error).encode()])
        finally:
            stop_child(threading.get_ident())

    do_POST = do_GET

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests hold the secret, so they are not logged."""
