import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

from segmentation.commands.protocol import Command, Out
from segmentation.progress import warn


@Command()
def view(
    out: Out,
    *,
    port: Annotated[int, "On loopback; 0 takes a free one."] = 0,
    browser: Annotated[bool, "Open the page."] = True,
) -> None:
    """Show the report until interrupted. A click plays a segment, and steps can be named."""
    from segmentation.editor.server import ReportServer

    with ReportServer(out, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        warn("click a segment to play it; Ctrl-C stops")
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
