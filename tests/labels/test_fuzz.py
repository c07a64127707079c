"""Whatever a file holds, a reader gives a result or a message of its own. The long form: ACTIONSEG_FUZZ=20000."""

import os
import random
import re
import warnings

import pytest

from segmentation import ActionsegError
from segmentation.errors import BadRecording
from segmentation.labels.boxes import read_boxes
from segmentation.labels.mapping import read_mapping
from segmentation.storage.source.listing import list_source
from tests.features import test_feature_files
from tests.labels import test_formats, test_label_tables

ROUNDS = int(os.environ.get("ACTIONSEG_FUZZ", 500))
PIECES = [
    *',;\t|"\n\r :-.#[]{}<>/\\0e',
    "",
    "\0",
    "NaN",
    "inf",
    "1e999",
    "-1",
    "9" * 30,
    "null",
    "é",
    "\uff11",
    "label",
    "frame",
    "00:00:01:05",
    "-->",
]


def mutated(data, rng):
    parts = re.findall(rb"[\w.]+|[^\w.]", data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = min(rng.randrange(len(parts) + 1), rng.randrange(len(parts) + 1))
        match rng.randrange(6):
            case 0:
                del parts[at : at + rng.choice([1, 3, 10_000])]
            case 1:
                parts[at:at] = parts[rng.randrange(at + 1) : at]
            case 2:
                parts[at : at + 1] = [rng.randbytes(len(b"".join(parts[at : at + 1])))]
            case 3:
                parts[at : at + 1] = rng.sample(parts, min(len(parts), 1))
            case _:
                parts[at : at + rng.randrange(2)] = [rng.choice(PIECES).encode()]
    return b"".join(parts)


def labels(folder):
    via = '# CSV_HEADER = id,file_list,temporal_segment_start,temporal_segment_end,metadata\n1,"[""a.mp4""]",0,3,"{""k"":""x""}"'
    cases = [*test_label_tables.SAME, *test_formats.SAME, ("x.csv", via, {})]
    samples = [(name, text.encode()) for name, text, _ in cases]
    return samples, lambda path: test_label_tables.on_frames(path, ["a.mp4", "v 1.mp4"])


def features(folder):
    """Less MATLAB's and HDF5 files, whose bytes are their libraries' to check."""
    names = [name for name in test_feature_files.WRITERS if not name.endswith((".mat", ".h5", "streams.npy"))]
    for name in names:
        test_feature_files.WRITERS[name](folder / name)
    samples = [(name, (folder / name).read_bytes()) for name in names]
    for columns, *_ in test_feature_files.CLOCKS:
        samples.append(("a.csv", test_feature_files.frame(**columns)[:9].to_csv(index=False).encode()))
    return samples, lambda path: test_feature_files.read(path.parent)


def others(folder):
    readers = {
        "manifest.csv": list_source,
        "mapping.txt": read_mapping,
        "boxes.csv": lambda path: read_boxes(str(path), ["a.mp4"], print),
    }
    texts = [
        "video,activity\na.mp4,tea\n/day/b.mp4,egg\n",
        "a x\nb x\n",
        "video,frame,hand,x0,y0,x1,y1\na,0,left,1,1,9,9\n",
    ]
    return [(name, text.encode()) for name, text in zip(readers, texts, strict=True)], lambda path: readers[path.name](
        path
    )


@pytest.mark.parametrize("kind", [labels, features, others])
def test_a_result_or_a_message(tmp_path, kind):
    (samples, read), rng, results = kind(tmp_path), random.Random(0), 0
    (folder := tmp_path / "one").mkdir()
    for _ in range(ROUNDS):
        name, data = rng.choice(samples)
        (path := folder / name).write_bytes(data := mutated(data, rng))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                read(path)
            results += 1
        except (ActionsegError, BadRecording):
            pass
        except Exception as error:
            error.add_note(f"{name}: {data[:600]!r}")
            raise
        path.unlink()
    assert 0.1 * ROUNDS < results < 0.9 * ROUNDS
