import threading
import webbrowser
from contextlib import closing, suppress
from typing import Annotated

from segmentation.commands.protocol import Command, Path
from segmentation.errors import UsageError
from segmentation.progress import warn


@Command()
def view(
    source: Annotated[Path | None, "Videos or feature files, to discover the steps of if OUT has no result."] = None,
    out: Annotated[Path | None, "Where the result lies: a path or s3:// URI. It may be given alone."] = None,
    *,
    port: Annotated[int, "On loopback; 0 takes a free one."] = 0,
    browser: Annotated[bool, "Open the page."] = True,
    read_only: Annotated[bool, "Only look."] = False,
) -> None:
    """Open the editor until interrupted: watch the recordings in OUT, correct their steps, and see the rest learn."""
    if not out:
        source, out = None, source
    if not out:
        raise UsageError("give the OUT to open, or a SOURCE and an OUT")
    from segmentation.editor.desk import Desk
    from segmentation.editor.server import listening, serving

    with (
        suppress(KeyboardInterrupt),
        listening(port) as listener,
        closing(Desk(out, source, read_only=read_only)) as desk,
        serving(desk, listener) as url,
    ):
        print(url, flush=True)
        warn("the editor is at that address; Ctrl-C stops it")
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        threading.Event().wait()
