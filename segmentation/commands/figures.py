from typing import Annotated

from segmentation.commands.protocol import Command, Out, Path


@Command()
def figures(
    out: Out,
    video: Annotated[str, "One of the result's videos."],
    dest: Annotated[Path, "A .png, .pdf or .svg file: a path or s3:// URI."],
    *,
    labels: Annotated[Path | None, "True labels, for a second ribbon."] = None,
    overwrite: Annotated[bool, "Replace DEST if it exists and differs."] = False,
) -> None:
    """Draw the TAEC paper's figures for one video: similarities, likelihoods with the decoded path, and ribbons."""
    from segmentation.archive.results.figures import draw_figures

    draw_figures(out, video, dest, labels, overwrite=overwrite)
