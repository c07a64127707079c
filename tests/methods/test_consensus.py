"""The default method, on arrays."""

from itertools import pairwise, product

import numpy as np
import pytest

from segmentation import StepDiscovery
from segmentation.arrays import NO_LABEL
from segmentation.methods.consensus import kernels
from segmentation.methods.consensus.boundaries import sharpen
from segmentation.methods.consensus.description import DIRECTION, LOOKS, describe
from segmentation.methods.consensus.pace import cycles_within
from segmentation.methods.consensus.survey import survey
from segmentation.methods.consensus.trust import agreement
from segmentation.methods.consensus.tuning import Tuning
from segmentation.methods.rows import Scaler
from tests.helpers import DATA, needs_data, recording, scores


def discover(videos, steps=None):
    model = StepDiscovery(steps).fit(videos)
    return model, model.labels_, model.confidence_


def surveyed(videos, steps):
    return survey(videos, list(map(len, videos)), steps, 0, Tuning())[1]


def archive(orders, seed=0, **options):
    rng = np.random.default_rng(seed)
    return map(list, zip(*(recording(rng, order, **options) for order in orders), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_forward_backward_matches_every_path(seed):
    rng, phases, rows, steps, early = np.random.default_rng(seed), 3, 5, 2, 0.1
    likelihood, first, last, advance = rng.random((rows, phases, steps)), *rng.random((3, steps))
    transitions = rng.random((steps, steps)) * (1 - np.eye(steps))
    leaves, posterior = [early] * (phases - 1) + [1], np.zeros((rows, phases, steps))
    for path in product(product(range(phases), range(steps)), repeat=rows):
        weight = first[path[0][1]] * (path[0][0] == 0) * last[path[-1][1]] * leaves[path[-1][0]]
        for (p, a), (q, b) in pairwise(path):
            within = (1 - advance[a]) * (p == q) + advance[a] * (q == p + 1)
            weight *= within if a == b else advance[a] * leaves[p] * transitions[a, b] * (q == 0)
        cells = range(rows), *zip(*path, strict=True)
        posterior[cells] += weight * likelihood[cells].prod()
    found = kernels.forward_backward(likelihood, transitions, first, last, advance, early)
    np.testing.assert_allclose(found, posterior / posterior[0].sum(), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_warping_matches_every_path(seed):
    likelihood, jump, posterior = np.random.default_rng(seed).random((4, 5), np.float32), 0.2, np.zeros((4, 5))
    for path in product(range(5), repeat=4):
        moves = [(1 - jump) / 3 * (0 <= b - a <= 2) + jump / 5 for a, b in pairwise(path)]
        posterior[range(4), path] += np.prod(moves) * likelihood[range(4), path].prod()
    np.testing.assert_allclose(kernels.warp(likelihood, jump), posterior / posterior[0].sum(), atol=1e-5)


def test_pieces_end_where_the_rows_change():
    rows, labels = recording(np.random.default_rng(0), range(6), noise=0.2)
    assert np.diff(kernels.best_cuts(rows, 6, 100)).tolist() == np.bincount(labels).tolist()


def test_boundaries_are_placed_at_the_full_rate():
    rows, labels = recording(np.random.default_rng(0), range(5), noise=0.2, lengths=(40, 90))
    assert (sharpen(labels[::8], 8, rows) == labels).all()


@pytest.mark.parametrize("steps", [6, None])
def test_steps_may_repeat_go_missing_and_come_in_any_order(steps):
    rng = np.random.default_rng(1)
    videos, truth = archive([[*rng.permutation(6)[:5], rng.integers(6)] for _ in range(10)])
    model, found, _ = discover(videos, steps)
    assert scores(truth, found)["mof"] > 97
    assert model.shared_


@pytest.mark.parametrize("steps", [3, 7, 14])
def test_the_number_of_steps_is_found(steps):
    videos, truth = archive([range(steps)] * 8)
    found = discover(videos)[1]
    assert steps <= len(np.unique(np.concatenate(found))) <= steps * 1.1
    assert scores(truth, found)["mof"] > 95


@pytest.mark.parametrize("steps", [2, 5, 9, 16])
def test_as_many_steps_as_are_asked_for(steps):
    assert len(np.unique(np.concatenate(discover(next(archive([range(5)] * 8)), steps)[1]))) == steps


@pytest.mark.parametrize("cycles", [1, 4, 10])
def test_the_pace_is_that_of_the_steps_however_often_they_repeat(cycles):
    videos, truth = archive([[*range(5)] * cycles] * 4)
    description = surveyed(videos, 5).description
    assert 0.5 < description.pace * description.size / 27 < 2
    assert scores(truth, discover(videos, 5)[1])["f1@50"] > 95


def test_a_pace_that_spans_several_cycles_is_noticed():
    rows = recording(np.random.default_rng(0), [*range(6)] * 40, lengths=(22, 32))[0]
    found = [
        cycles_within(describe([rows], Scaler.fit([rows]), 27 * span, False, Tuning()).corpus, 6) for span in (1, 4)
    ]
    assert found == [1, pytest.approx(4, rel=0.1)]


def test_a_step_that_comes_back_between_all_others_is_one_step():
    videos, truth = archive([[0, 1, 0, 2, 0, 3, 0, 4, 0]] * 8)
    assert scores(truth, discover(videos, 5)[1])["mof"] > 97


def test_brief_steps_between_long_ones():
    rng, looks = np.random.default_rng(0), np.random.default_rng(1).normal(size=(7, 16))
    truth = [np.repeat(range(7), rng.integers([50, 8] * 3 + [50], [90, 14] * 3 + [90])) for _ in range(8)]
    videos = [looks[labels] + rng.normal(0, 0.5, (len(labels), 16)) for labels in truth]
    assert scores(truth, discover(videos, 7)[1])["f1@50"] > 90


def test_the_same_ground_in_opposite_directions_is_described_apart():
    rng, way = np.random.default_rng(0), np.linspace(0, 3, 60)[:, None] * np.arange(1, 5)
    sample = surveyed([np.vstack([way, way[::-1]]) + rng.normal(0, 0.05, (120, 4)) for _ in range(6)], 2)
    rows, views = sample.corpus.rows[sample.corpus.passes[0]], sample.corpus.views
    there, back = rows[2], rows[-3]
    assert there[views == LOOKS] @ back[views == LOOKS] > 0 > there[views == DIRECTION] @ back[views == DIRECTION]


def test_steps_that_differ_only_in_what_trembles():
    rng, trembling = np.random.default_rng(0), np.eye(4).repeat(4, axis=1)
    truth = [np.repeat(rng.permutation(4), rng.integers(50, 70, 4)) for _ in range(10)]
    videos = [rng.normal(0, 0.1 + trembling[labels]) for labels in truth]
    assert scores(truth, discover(videos, 4)[1])["mof"] > 85


def test_order_is_relied_on_only_where_it_is_shared():
    rng = np.random.default_rng(0)
    fixed, free = (
        next(archive([order() for _ in range(12)])) for order in (lambda: range(8), lambda: rng.permutation(8))
    )
    assert surveyed(fixed, 8).corpus.jump < 0.1 < surveyed(free, 8).corpus.jump


def test_trust_falls_with_the_true_score():
    models = [discover(next(archive([range(6)] * 8, noise=noise)), 6)[0] for noise in (0.5, 3)]
    assert 1 >= models[0].trust_ > 0.9 > models[1].trust_ >= 0
    assert discover([recording(np.random.default_rng(0), range(6))[0]], 6)[0].trust_ is None


def test_agreement_is_1_under_any_names_and_0_by_chance():
    labels = np.repeat([0, 1, 2], [80, 10, 10])
    assert agreement(labels, 2 - labels) == pytest.approx(1)
    assert agreement(labels, np.zeros(100, int)) == agreement(labels, np.arange(100) % 2) == pytest.approx(0)


def test_there_are_at_most_25_constants():
    assert len(Tuning._fields) <= 25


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
    assert not discover(videos, 6)[0].shared_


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
@pytest.mark.parametrize(
    ("name", "best_baseline"), [("weizmann_cnn", 92.3), ("mtm_assembly", 28.1), ("openpack", 17.2)]
)
def test_real_sets_beat_equal_slices_and_the_best_peer(name, best_baseline):
    paths = sorted((DATA / name / "features").iterdir())
    truth = [(DATA / name / "labels" / f"{path.stem}.txt").read_text().splitlines() for path in paths]
    found = discover([np.load(path) for path in paths], len(np.unique(np.concatenate(truth))))[1]
    assert scores(truth, found)["mof"] > best_baseline


def test_one_short_clip_is_not_cut_into_a_step_for_every_other_row():
    rows = np.random.default_rng(0).normal(size=(40, 64)).cumsum(0).astype(np.float32)
    assert len(np.unique(StepDiscovery().fit_predict([rows])[0])) <= 6
