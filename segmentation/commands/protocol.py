"""A command is a function. Its signature gives the command line's arguments, and its docstring the help.

A parameter is described by the text in its `Annotated`, or else by the field of that name in the command's settings.
Those have None for a default here: the real one is in the settings, unless OUT remembers another.
"""

import inspect
from collections.abc import Callable
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from segmentation.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
Path = str | PathLike[str]
Auto = Literal["auto"]
Source = Annotated[Path, "Videos or feature files, or a manifest of them: a path or s3:// URI."]
Out = Annotated[Path, "Where the result lies: a path or s3:// URI."]
Config = Annotated[Path | None, "A TOML file of options; the command line overrides it."]


class Command(NamedTuple):
    """`show` prints the function's result, or JSON does on request. `--help` lists the `first` options first."""

    settings: type[Settings] | None = None
    show: Callable[[Any], None] | None = None
    has_json: bool = False
    first: tuple[str, ...] = ()

    def __call__(self, function: F) -> F:
        """As a decorator, it adds the settings' descriptions to what `help()` shows."""
        if self.settings:
            options = (f"{name}: {self.settings.help(name)}" for name in self.settings.model_fields)
            function.__doc__ = f"{inspect.getdoc(function)}\f\n\n" + "\n".join(options)
        function.command = self  # type: ignore[attr-defined]
        return function


def options_in(arguments: dict[str, Any], settings: type[Settings]) -> dict[str, Any]:
    """Of a function's `locals()`."""
    return {name: arguments[name] for name in settings.model_fields}
