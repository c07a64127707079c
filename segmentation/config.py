"""Options from a TOML file, under those that the caller gives."""

import tomllib
from typing import Any, TypeVar

from segmentation.errors import UsageError
from segmentation.settings import COMMANDS, Settings, python_name
from segmentation.storage import Location, read_file
from segmentation.tables.text import to_text

S = TypeVar("S", bound=Settings)


def read_toml(path: Location) -> dict[str, Any]:
    try:
        return snake_keys(tomllib.loads(to_text(read_file(path), str(path)).text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def snake_keys(options: dict[str, Any]) -> dict[str, Any]:
    return {python_name(key): value for key, value in options.items()}


def stated_options(kind: type[Settings], config: Location | None, options: dict[str, Any]) -> dict[str, Any]:
    """Each command takes from the file the keys that it knows, and then its own table. None states nothing."""
    shared = read_toml(config) if config else {}
    table = shared.get(kind.command)
    own = snake_keys(table) if isinstance(table, dict) else {}
    others = {name for command in COMMANDS for name in (command.command, *command.model_fields)}
    shared = {key: value for key, value in shared.items() if key in kind.model_fields or key not in others}
    return shared | own | {key: value for key, value in options.items() if value is not None}


def load_settings(kind: type[S], config: Location | None, options: dict[str, Any]) -> S:
    return kind.of(stated_options(kind, config, options))
