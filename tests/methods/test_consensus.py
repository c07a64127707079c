"""The default method, on arrays."""

from itertools import pairwise, product

import numpy as np
import pytest

from segmentation import StepDiscovery
from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus import model as consensus
from segmentation.methods.consensus.pieces import Cutter
from segmentation.methods.semi_markov import kernels
from segmentation.methods.semi_markov.boundaries import sharpen
from segmentation.methods.semi_markov.corpus import Corpus
from tests.helpers import DATA, needs_data, recording, scores


def discover(videos, steps=None):
    model = consensus.fit_model(videos, list(map(len, videos)), steps, 0, {})
    return model, *zip(*map(model.label, videos), strict=True)


def archive(orders, seed=0, **options):
    rng = np.random.default_rng(seed)
    return map(list, zip(*(recording(rng, order, **options) for order in orders), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_forward_backward_matches_every_path(seed):
    rng, phases, rows, steps = np.random.default_rng(seed), kernels.PHASES, 5, 2
    likelihood, first, last, advance = rng.random((rows, steps)), *rng.random((3, steps))
    transitions = rng.random((steps, steps)) * (1 - np.eye(steps))
    leaves = [kernels._EARLY] * (phases - 1) + [1]
    posterior, moves = np.zeros((rows, steps)), np.zeros((steps, steps))
    for path in product(product(range(steps), range(phases)), repeat=rows):
        weight = first[path[0][0]] * (path[0][1] == 0) * last[path[-1][0]] * leaves[path[-1][1]]
        for (a, p), (b, q) in pairwise(path):
            within = (1 - advance[a]) * (p == q) + advance[a] * (q == p + 1)
            weight *= within if a == b else advance[a] * leaves[p] * transitions[a, b] * (q == 0)
        if weight:
            labels = [step for step, _ in path]
            weight *= likelihood[range(rows), labels].prod()
            posterior[range(rows), labels] += weight
            for a, b in pairwise(labels):
                moves[a, b] += weight * (a != b)
    total = posterior[0].sum()
    found = kernels.forward_backward(likelihood, transitions, first, last, advance)
    for fast, plain in zip(found, (posterior / total, moves / total, np.log(total)), strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-9)


def test_pieces_end_where_the_rows_change():
    rows, labels = recording(np.random.default_rng(0), range(6), noise=0.2)
    pieces = Cutter(Corpus(rows, np.array([0, len(rows)]), len(rows) / 6, True))(1)
    assert pieces.lengths.tolist() == np.bincount(labels).tolist()


def test_boundaries_are_placed_at_the_full_rate():
    rows, labels = recording(np.random.default_rng(0), range(5), noise=0.2, lengths=(40, 90))
    assert (sharpen(labels[::8], 8, rows) == labels).all()


@pytest.mark.parametrize("steps", [6, None])
def test_steps_may_repeat_go_missing_and_come_in_any_order(steps):
    rng = np.random.default_rng(1)
    videos, truth = archive([[*rng.permutation(6)[:5], rng.integers(6)] for _ in range(10)])
    model, found, _ = discover(videos, steps)
    assert scores(truth, found)["mof"] > 97
    assert model.shared


@pytest.mark.parametrize("steps", [3, 7, 14])
def test_the_number_of_steps_is_found(steps):
    videos, truth = archive([range(steps)] * 8)
    found = discover(videos)[1]
    assert steps <= len(np.unique(np.concatenate(found))) <= steps * 1.1
    assert scores(truth, found)["mof"] > 95


def test_one_long_step_is_not_cut_up():
    videos, truth = archive([[0, 1, 2, 2, 2, 2, 2, 2, 3, 4]] * 8)
    assert scores(truth, discover(videos, 5)[1])["mof"] > 97


@pytest.mark.parametrize("steps", [7, None])
def test_one_recording_of_many_cycles_with_idle_gaps(steps):
    rng = np.random.default_rng(0)
    rows, truth = recording(rng, [*range(6), 30] * 40 + [30] * 40, lengths=(10, 25))
    rows[truth == 30] = rows[truth == 30].mean(0) + rng.normal(0, 0.03, rows[truth == 30].shape)
    _, (found,), _ = discover([rows], steps)
    assert scores([truth], [found])["f1@50"] > 95
    assert ((found == NO_LABEL) == (truth == 30)).mean() > 0.98


@pytest.mark.parametrize("steps", [6, None])
def test_unrelated_stretches_are_background(steps):
    videos, truth = archive([np.insert(np.arange(5), i % 4 + 1, 20 + i) if i % 2 else range(5) for i in range(12)])
    found, unrelated = np.concatenate(discover(videos, steps)[1]), np.concatenate(truth) >= 20
    assert (found[unrelated] == NO_LABEL).mean() > 0.8
    assert (found[~unrelated] == NO_LABEL).mean() < 0.02


def test_what_opens_and_closes_every_recording_is_background():
    videos, truth = archive([[9, 0, 1, 2, 3, 9]] * 8)
    assert ((np.concatenate(discover(videos, 5)[1]) == NO_LABEL) == (np.concatenate(truth) == 9)).mean() > 0.98


@pytest.mark.parametrize("kind", ["noise", "frozen", "unrelated", "one of noise"])
def test_nothing_shared_is_noticed(kind):
    rng = np.random.default_rng(0)
    videos = {
        "noise": [rng.normal(size=(rows, 16)) for rows in range(150, 210, 10)],
        "frozen": [np.ones((rows, 16)) * rows for rows in range(50, 90, 10)],
        "unrelated": next(archive(np.arange(36).reshape(6, 6))),
        "one of noise": [rng.normal(size=(400, 16))],
    }[kind]
    assert not discover(videos, 6)[0].shared


@pytest.mark.parametrize("seed", range(25))
def test_any_small_input_gets_valid_labels(seed):
    rng = np.random.default_rng(seed)
    width, steps = rng.choice([1, 2, 9]), [1, 2, 7, 30, None][seed % 5]
    videos = [rng.normal(size=(rng.choice([1, 2, 3, 8, 60]), width)).round(seed % 2) for _ in range(rng.integers(1, 6))]
    _, found, confidence = discover(videos, steps)
    assert list(map(len, found)) == list(map(len, videos))
    assert len(np.unique(np.concatenate(found))) <= (steps or 100)
    assert all(((c >= 0) & (c <= 1)).all() for c in confidence)


@needs_data
def test_real_motion_capture_beats_the_best_peer():
    paths = sorted((DATA / "mocap/features").iterdir())
    truth = [(DATA / "mocap/labels" / f"{path.stem}.txt").read_text().split() for path in paths]
    assert scores(truth, discover([np.load(path) for path in paths], 12)[1])["f1@50"] > 66.6


def test_one_short_clip_is_not_cut_into_a_step_for_every_other_row():
    rows = np.random.default_rng(0).normal(size=(40, 64)).cumsum(0).astype(np.float32)
    assert len(np.unique(StepDiscovery().fit_predict([rows])[0])) <= 6
