from collections.abc import Mapping
from typing import Annotated

from segmentation.commands.protocol import Command, Out


def _show(names: dict[str, str]) -> None:
    for step, text in names.items():
        print(f"{step}\t{text}")


@Command(show=_show)
def name(
    out: Out,
    names: Annotated[Mapping[str, str] | None, 'Such as step-03="pour milk". None lists the names.'] = None,
    *,
    activity: Annotated[str | None, "Whose steps, where there are several."] = None,
) -> dict[str, str]:
    """Name steps, given by their label or their present name, and say what each step is now called.

    Steps with one name are merged. An empty name undoes the latest merge, or else gives a step its own label back.
    """
    from segmentation.archive.steps.names import apply_names

    return apply_names(out, names or {}, activity)
