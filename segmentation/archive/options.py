"""A run's settings: the options that it states, over those that its OUT remembers."""

import os
import shlex
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from segmentation.errors import UsageError
from segmentation.execution.ray_start import is_submitted_job
from segmentation.settings import ABLATIONS, ExtractSettings, JobSettings, MethodSettings, flag, python_name
from segmentation.storage.out.people import Options
from segmentation.storage.out.records import Option

S = TypeVar("S", bound=JobSettings)


class Recalled(NamedTuple, Generic[S]):
    """`stated` has the options that this run gave or reset, and `values` those to remember."""

    settings: S
    stated: set[str]
    values: dict[str, Option]
    messages: list[str]


def _reset(kind: type[JobSettings], stated: dict[str, Any]) -> set[str]:
    listed = set(map(python_name, stated.get("reset", "").replace(",", " ").split()))
    if listed == {"all"}:
        return set(kind.remembered()) - stated.keys()
    if unknown := listed.difference(kind.remembered()):
        raise UsageError(f"--reset: {kind.command} remembers no option {flag(min(unknown))}")
    return listed | {name for name, value in stated.items() if kind.asks_for_default(name, value)}


def _displaced(stored: dict[str, Option], given: dict[str, Any], reset: set[str]) -> set[str]:
    """The stored options that make no sense beside the stated ones."""
    stated, displaced = given.keys() | reset, set()
    if not stated.isdisjoint({"labels", *MethodSettings.model_fields}):  # they ask for a fit
        displaced.add("frozen")
    if "labels" in given:
        displaced |= {"method", *ABLATIONS}
    if "method" in stated and given.get("method") != stored.get("method"):
        displaced |= ABLATIONS
    if "backbone" in stated:
        displaced.add("model")
        if given.get("backbone", usual := ExtractSettings.default("backbone")) != stored.get("backbone", usual):
            displaced.add("weights")
    return displaced


def full_path(place: str | os.PathLike[str]) -> str:
    """As it can be found from any folder. A submitted job gets a new copy of its own folder each time."""
    if "://" in (text := os.fspath(place)) or not text or is_submitted_job():
        return text
    return str(Path(text).expanduser().absolute())


def _full_paths(places: Any) -> str | list[str]:
    return list(map(full_path, places)) if isinstance(places, list | tuple) else full_path(places)


def _spelled(name: str, value: Option) -> str:
    if isinstance(value, list):
        return " ".join(_spelled(name, one) for one in value)
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    if value is None:
        return f"no {flag(name)}"
    return f"{flag(name)} {f'{value:g}' if isinstance(value, float) else shlex.quote(str(value))}"


def _messages(settings: JobSettings, stored: Options, used: dict[str, Option]) -> list[str]:
    messages = []
    if unusual := [_spelled(name, value) for name, value in used.items() if value != settings.default(name)]:
        messages.append(f"using the stored options: {' '.join(unusual)}")
    for name in settings.remembered() if stored.source else ():
        before, now = stored.values.get(name, settings.default(name)), getattr(settings, name)
        if before != now:
            messages.append(f"changed: {_spelled(name, now)}, where the last run had {_spelled(name, before)}")
    return messages


def recall(kind: type[S], stated: dict[str, Any], stored: Options) -> Recalled[S]:
    kind.check_each(stated)
    reset = _reset(kind, stated)
    given = {
        name: _full_paths(value) if name in kind.model_fields and kind.is_place(name) else value
        for name, value in stated.items()
        if name not in reset
    }
    forgotten = given.keys() | reset | _displaced(stored.values, given, reset)
    used = {name: stored.values[name] for name in kind.remembered() if name in stored.values.keys() - forgotten}
    settings = kind.of(used | given)
    values = {name: getattr(settings, name) for name in kind.remembered() if name in used or name in given}
    return Recalled(settings, given.keys() | reset, values, _messages(settings, stored, used))
