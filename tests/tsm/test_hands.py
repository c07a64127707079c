"""Finding hands: the real detector, the tracker, and boxes that users bring."""

from itertools import islice

import numpy as np
import pytest
import torch
from scipy import ndimage

from segmentation.errors import ActionsegError
from segmentation.labels.boxes import read_boxes
from segmentation.storage import open_store
from segmentation.tsm.crops import resized
from segmentation.tsm.hands.palms import PalmDetector
from segmentation.tsm.hands.tracking import PALMS_PER_TILE, TILE, Tracker
from segmentation.tsm.hands.weights import read_detector
from segmentation.video.resampling import resample_video
from tests.helpers import DATA, needs_data


@pytest.fixture(scope="module")
def detector():
    return PalmDetector(read_detector(None), torch.device("cpu"))


def test_the_detectors_weights_are_checked_and_may_lie_on_s3(place):
    weights = read_detector(None)
    open_store(place).write("palm.tflite", weights)
    assert read_detector(f"{place}/palm.tflite") == weights
    open_store(place).write("palm.tflite", weights[:-1] + b"x")
    with pytest.raises(ActionsegError, match="checksum"):
        read_detector(f"{place}/palm.tflite")


def test_no_hand_is_found_on_an_empty_bench(detector, rendered):
    with (rendered / "videos/unit-01.mp4").open("rb") as file:
        bench = next(resample_video(file, 15, 320)).picture[:120, 110:]
    assert np.isnan(Tracker(detector, 1, 15)(bench)).all()


@needs_data
def test_small_hands_are_found_in_a_wide_shot(detector):
    """A palm is about 3% of the width, which the detector finds in next to no whole frame."""
    tracker, hits = Tracker(detector, 1, 2), []
    with (DATA / "handwash/videos/rec009.mp4").open("rb") as file:
        for index, row in enumerate(islice(resample_video(file, 2, 720), 30, 70)):
            shot, left = np.full((720, 1280, 3), 110, np.uint8), 950 - 6 * index
            shot[480:672, left : left + 288] = resized(row.picture, 192, 288)
            centres = tracker(shot).reshape(2, 2, 2).mean(1) * [1280, 720]
            hits.append(tracker.found and (np.abs(centres - [left + 144, 576]) < 90).all(1).any())
    assert np.mean(hits) > 0.7


def white_squares(tiles):
    palms = np.zeros((len(tiles), PALMS_PER_TILE, 4))
    for found, tile in zip(palms, tiles, strict=True):
        for palm, (rows, columns) in zip(
            found, ndimage.find_objects(ndimage.label(tile[..., 0] > 200)[0]), strict=False
        ):
            if rows.start and columns.start and max(rows.stop, columns.stop) < TILE:
                palm[:] = (
                    TILE * 0.9,
                    (columns.start + columns.stop) / 2,
                    (rows.start + rows.stop) / 2,
                    rows.stop - rows.start,
                )
    return palms / TILE


def scene(*squares):
    picture = np.zeros((360, 640, 3), np.uint8)
    for x, y in squares:
        picture[y - 15 : y + 15, x - 15 : x + 15] = 255
    return picture


def centres_x(tracker, *squares):
    return tracker(scene(*squares))[:, ::2].mean(1) * 640


def test_hands_that_cross_keep_their_slots_and_are_held_through_misses():
    tracker = Tracker(white_squares, 1, 2)
    for x in range(100, 541, 20):
        assert centres_x(tracker, (x, 130), (640 - x, 220)) == pytest.approx([x, 640 - x], abs=4)
    for _ in range(10):
        assert centres_x(tracker, (100, 220)) == pytest.approx([540, 100], abs=4)
    assert np.isnan(centres_x(tracker, (100, 220))[0])


def test_pictures_of_hands_give_way_to_a_hand_that_moves():
    tracker, posters = Tracker(white_squares, 1, 2), [(60, 60), (580, 60)]
    assert centres_x(tracker, *posters) == pytest.approx([60, 580], abs=4)
    found = [np.abs(centres_x(tracker, *posters, (x, 280)) - x).min() < 4 for x in range(200, 400, 20)]
    assert all(found[2:])


def test_boxes_as_a_spreadsheet_saves_them(tmp_path):
    rows = "Boxes\n\nVideo;Time (s);Hand;X0;Y0;X1;Y1\nA;0,5;Right;-10;20,5;90;120\nA;0;left;0;0;50;50\nB;0;l;0;0;9;9"
    (path := tmp_path / "boxes.csv").write_text(rows, encoding="utf-8-sig")
    boxes = read_boxes(str(path), ["day/a.mp4"], print)["day/a.mp4"]
    assert np.isnan(boxes.at(0, 0.0, (100, 200))[1]).all()
    assert boxes.at(30, 1.0, (100, 200)) == pytest.approx(np.array([[0, 0, 0.5, 0.25], [-0.1, 0.1025, 0.9, 0.6]]))
    assert np.isnan(boxes.at(90, 3.0, (100, 200))).all()
    path.write_text("video,frame,hand,left,top,right,bottom\na,0,left,0.1,0.1,0.4,0.4")
    with pytest.raises(ActionsegError, match=r"row 2: .* in pixels"):
        read_boxes(str(path), ["a.mp4"], print)
