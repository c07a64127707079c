"""Which step a word stands for, in a label file or among a model's classes, once people have renamed steps."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from segmentation.segments import UNKNOWN, label_key


def steps_meant(
    words: Iterable[str],
    *,
    earlier: Mapping[str, str],
    overlap: Counter[tuple[str, str]],
    names: Mapping[str, str],
    in_use: Collection[str],
) -> dict[str, str]:
    """The own label of the step that each word means.

    A word keeps its `earlier` meaning, so that names last while their labels are read again. But where it has moved
    onto the step that is called so today, as in an export, it means that step. `overlap` counts the frames that each
    step had and each word has now.
    """
    meanings = {}
    for word in set(words) - {UNKNOWN}:
        called = [step for step in {word, *names} if label_key(names.get(step, step)) == label_key(word)]
        called.sort(key=lambda step: (step not in in_use, step not in names, step))
        candidates = [earlier[word], *called] if word in earlier else called or [word]
        frames = [overlap[step, word] for step in candidates]
        meanings[word] = candidates[frames.index(max(frames))]
    return dict(sorted(meanings.items()))
