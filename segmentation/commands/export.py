from typing import Annotated

from segmentation.commands.protocol import Command, Config, Out, Path, options_in
from segmentation.config import load_settings
from segmentation.progress import warn
from segmentation.settings import ExportSettings


def _show(files: list[str]) -> None:
    warn(f"wrote {' and '.join(files)}" if len(files) <= 2 else f"wrote {len(files):,} files, such as {files[0]}")


@Command(ExportSettings, _show)
def export(
    out: Out,
    dest: Annotated[Path, "A folder, or a .csv or .json file: a path or s3:// URI."],
    *,
    format: str | None = None,
    checked: bool | None = None,
    overwrite: bool | None = None,
    config: Config = None,
) -> list[str]:
    """Write the result in OUT to DEST in another tool's format."""
    from segmentation.archive.results.export import export_result

    return export_result(out, dest, load_settings(ExportSettings, config, options_in(locals(), ExportSettings)))
