import os
import pathlib
from typing import Annotated

from segmentation.commands.discover import discover
from segmentation.commands.evaluate import evaluate
from segmentation.commands.protocol import Command, Path
from segmentation.errors import ActionsegError
from segmentation.progress import warn
from segmentation.summary import Summary

_VIDEOS = 10


@Command()
def demo(folder: Annotated[Path, "Where the videos and the result go."] = "demo") -> Summary:
    """Render a small procedure as video files, and discover its steps without its labels."""
    from segmentation.storage.out import layout
    from segmentation.video.synthetic import render_archive

    root = pathlib.Path(folder)
    if "://" in os.fspath(folder) or root.is_file():
        raise ActionsegError(f"the demo needs a local folder, and {folder} is not one")
    if not (stamp := root / ".actionseg-demo").exists() and any((root / n).exists() for n in ("videos", "labels.csv")):
        raise ActionsegError(f"{root} holds files that the demo would overwrite; name another folder")
    root.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    warn(f"rendering {_VIDEOS} videos in {root / 'videos'}")
    render_archive(root, videos=_VIDEOS)
    summary = discover(root / "videos", root / "out")
    scores = evaluate(root / "out", labels=root / "labels.csv")
    found, sliced = (scores[who]["with_background"]["mof"] for who in ("result", "equal_slices"))
    warn(f"{found:.0f}% of frames have their true step; equal slices get {sliced:.0f}%")
    print((root / "out" / layout.REPORT).resolve())
    return summary
