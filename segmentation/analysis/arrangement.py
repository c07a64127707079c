"""The order in which steps are listed, and the number that gives each its colour and its key in the editor."""

from collections.abc import Mapping, Sequence
from itertools import count

from segmentation.limits import MAX_STEPS
from segmentation.segments import BACKGROUND, step_number
from segmentation.storage.out.records import Arrangement


def own_labels(labels: Sequence[str], names: Mapping[str, str]) -> dict[str, list[str]]:
    """For each name, those of the labels that go by it."""
    steps: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        steps.setdefault(names.get(label, label), []).append(label)
    return steps


def _plain_number(label: str) -> int | None:
    return int(label) if label.isdecimal() and len(label) <= 3 else None


def arranged(steps: Mapping[str, Sequence[str]], stored: Arrangement) -> dict[str, int]:
    """Each step's number, in the order to list them. `steps` has their `own_labels`, in their usual order.

    What people have set comes first. Otherwise `step-06` or `6` is 6, and the rest fill the gaps. Background is 0.
    """
    places = {label: place for place, label in enumerate(stored.order)}
    listed = sorted(steps, key=lambda name: min(places.get(label, len(places)) for label in steps[name]))
    listed, numbers = [name for name in listed if name != BACKGROUND], dict[str, int]()
    for number_of in (stored.numbers.get, step_number, _plain_number):
        for name in listed:
            wanted = (number for label in steps[name] if (number := number_of(label)) and number <= MAX_STEPS)
            if name not in numbers and (free := set(wanted).difference(numbers.values())):
                numbers[name] = min(free)
    taken = set(numbers.values())
    gaps = (number for number in count(1) if number not in taken)
    return {name: numbers.get(name) or next(gaps) for name in listed} | {BACKGROUND: 0}
