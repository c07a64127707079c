"""`name`: what people call the steps."""

import re
from collections.abc import Mapping

from segmentation.errors import ActionsegError, UsageError
from segmentation.pipelines.publishing import new_record, show
from segmentation.segments import BACKGROUND, tidy_label
from segmentation.storage import Location
from segmentation.storage.formats import Header
from segmentation.storage.runs import Out, Overtaken, new_run_id

_LONGEST_NAME = 200
_TRIES = 5


def _activity(record: Header, activity: str | None) -> str:
    known = list(record["activities"])
    if activity in known or (activity is None and len(known) == 1):
        return str(activity or known[0])
    raise UsageError(f"say which activity's steps these are, with --activity: {', '.join(known)}")


def _renamed(steps: list[str], names: dict[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """All of `wanted` refers to the labels as they were, so two steps can trade names."""
    shown = {step: names.get(step, step) for step in steps}
    spellings = {label.casefold(): label for step, label in shown.items() if not {step, label} & wanted.keys()}
    spellings |= {BACKGROUND: BACKGROUND}
    new: dict[str, str] = {}
    for label, text in wanted.items():
        chosen = [step for step in steps if shown[step] == label] or [step for step in steps if step == label]
        if not chosen:
            raise UsageError(f"there is no step {label}; there are {', '.join(sorted(set(shown.values())))}")
        if len(text := tidy_label(text)) > _LONGEST_NAME:
            raise UsageError(f"a name has at most {_LONGEST_NAME} characters")
        if text not in steps and re.fullmatch(r"step-\d+", text):
            raise UsageError(f"there is no {text} to merge {label} with, and a later step may get that label")
        if text not in shown.values() and text not in wanted:
            text = shown.get(text, text)
        new |= {step: spellings.setdefault(text.casefold(), text) if text else step for step in chosen}
    return {step: text for step, text in (names | new).items() if text != step}


def name(out: Location, names: Mapping[str, str], *, activity: str | None = None) -> dict[str, str]:
    """Name steps, given by their label or their present name. Gives what each step is now called.

    Steps with one name are merged. An empty name gives a step its own label back.
    """
    place = Out(out)
    for _ in range(_TRIES):
        head, result = place.current()
        record = result.record
        chosen = _activity(record, activity)
        steps = record["activities"][chosen]["used"]
        renamed = _renamed(steps, result.names(chosen), names)
        if renamed != result.names(chosen):
            # Naming one step after another must not push the real runs out of the history.
            earlier = {"history": record["history"][record["run"] != record["computed"] :]}
            record |= new_record(new_run_id(), earlier, len(earlier["history"]) + 1) | {"computed": record["computed"]}
            record["names"] = {key: value for key, value in (record["names"] | {chosen: renamed}).items() if value}
            try:
                place.publish(result, replacing=head)
            except Overtaken:
                continue
        show(place, result)
        return {step: renamed.get(step, step) for step in steps}
    raise ActionsegError(f"other runs kept publishing to {place.store.root}; try again")
