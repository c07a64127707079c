"""`name`: what people call the steps."""

from collections import Counter
from collections.abc import Mapping

from segmentation.archive.publishing import after_publishing, show
from segmentation.errors import UsageError
from segmentation.progress import warn
from segmentation.segments import BACKGROUND, label_key, step_number, tidy_label
from segmentation.storage import Location
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.people import Names, Sighting, StepNames
from segmentation.storage.out.results import Result
from segmentation.storage.out.runs import Out

_LONGEST_NAME = 200


def _activity(known: list[str], activity: str | None) -> str:
    if activity in known or (activity is None and len(known) == 1):
        return str(activity or known[0])
    raise UsageError(f"say which activity's steps these are, with --activity: {', '.join(known)}")


def _chosen(shown: dict[str, str], label: str) -> list[str]:
    if steps := [step for step in shown if shown[step] == label] or [step for step in shown if step == label]:
        return steps
    raise UsageError(f"there is no step {label}; there are {', '.join(sorted(set(shown.values())))}")


def checked_name(text: str) -> str:
    if text.strip() and not tidy_label(text):
        raise UsageError("a name needs a character that can be seen")
    if len(text := tidy_label(text)) > _LONGEST_NAME:
        raise UsageError(f"a name has at most {_LONGEST_NAME} characters")
    return text


def _undone(steps: list[str], merges: list[dict[str, str]]) -> dict[str, str]:
    """What these steps were called before their latest merge, which is then forgotten; or else their own labels."""
    for merge in reversed(merges):
        if earlier := {step: merge.pop(step) for step in steps if step in merge}:
            return earlier
    return {step: step for step in steps}


def rename(stored: StepNames, steps: list[str], wanted: Mapping[str, str]) -> None:
    """All of `wanted` refers to the labels as they were, so two steps can trade names."""
    shown = {step: stored.names.get(step, step) for step in steps}
    chosen = {label: _chosen(shown, label) for label in wanted}
    named = {step for some in chosen.values() for step in some}
    spellings = {label_key(label): label for step, label in shown.items() if step not in named}
    spellings[BACKGROUND] = BACKGROUND
    typed: dict[str, str] = {}
    undone: dict[str, str] = {}
    for label, text in wanted.items():
        if not (text := checked_name(text)):
            undone |= _undone(chosen[label], stored.merges)
            continue
        if step_number(text) is not None and text not in shown:
            raise UsageError(f"there is no {text} to merge {label} with, and a later step may get that label")
        if step_number(text) is not None and text not in named and text not in shown.values():
            text = shown[text]  # another step, given by its own label
        typed |= dict.fromkeys(chosen[label], spellings.setdefault(label_key(text), text))

    after = shown | undone | typed
    for step, text in undone.items():
        if any(after[other] == text and shown[other] != shown[step] for other in steps):
            raise UsageError(f"{shown[step]} cannot go back to {text}, which is now another step's name")
    for text in dict.fromkeys(typed.values()):
        together = [step for step in steps if after[step] == text]
        if len({shown[step] for step in together}) > 1 or text == BACKGROUND:
            stored.merges.append({step: shown[step] for step in together if shown[step] != text})
    uses = Counter([*after.values(), BACKGROUND])
    alone = {step for step in steps if uses[after[step]] == 1}
    merges = ({step: text for step, text in merge.items() if step not in alone} for merge in stored.merges)
    stored.merges = [merge for merge in merges if merge]
    stored.names = {step: text for step, text in (stored.names | after).items() if text != step}


def note_where(stored: StepNames, newly_named: set[str], result: Result, activity: str) -> None:
    """A first name is for the step as it is now, whatever its label has stood for."""
    contents = {item.video: item.content for item in result.items}
    today = Sighting.of({video: result.segments[video] for video in result.videos()[activity]}, contents)
    earlier = [sighting for sighting in stored.sightings if sighting.examples != today.examples]
    for sighting in earlier:
        sighting.steps = [step for step in sighting.steps if step not in newly_named]
    stored.sightings = [*(sighting for sighting in earlier if stored.names.keys() & sighting.steps), today]


def apply_names(out: Location, names: Mapping[str, str], activity: str | None) -> dict[str, str]:
    kept = Kept(Out(out))
    result = kept.out.current()
    chosen = _activity(list(result.record.activities), activity)
    steps = result.record.activities[chosen].used

    def edit(document: Names) -> None:
        stored = document.activities.setdefault(chosen, StepNames())
        had = set(stored.names)
        rename(stored, steps, names)
        if newly_named := stored.names.keys() - had:
            note_where(stored, newly_named, result, chosen)
        kept.out.claim()

    now = (kept.change(Names, edit) if names else kept.read(Names)).of(chosen).names
    for warning in after_publishing(lambda: show(kept, result)) if names else ():
        warn(warning)
    return {step: now.get(step, step) for step in steps}
