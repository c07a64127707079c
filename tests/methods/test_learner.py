"""The taught method on arrays: its mathematics, any amount of labelling, and what it knows of itself."""

from itertools import product

import numpy as np
import pytest

from segmentation import StepDiscovery
from segmentation.analysis.questions import questions
from segmentation.methods.taught.forward_backward import PHASES
from segmentation.methods.taught.grammar import Grammar
from segmentation.methods.taught.marks import Marks
from segmentation.segments import UNKNOWN, Segments, run_edges
from tests.helpers import recording


def archive(count, order=range(5), **options):
    return map(
        list, zip(*(recording(np.random.default_rng(seed), order, **options) for seed in range(count)), strict=True)
    )


def right(found, true):
    return (np.concatenate(found) == np.concatenate(true)).mean()


@pytest.mark.parametrize("seed", range(4))
def test_the_posterior_is_that_of_the_plain_hidden_markov_model(seed):
    rng = np.random.default_rng(seed)
    path = Marks.of_rows(np.repeat(rng.integers(3, size=9), rng.integers(2, 9, 9)))
    grammar, scores = Grammar.fit([(path, 1.0)], 3, 5.0), rng.normal(size=(25, 3, 3))
    nodes = len(grammar.steps)
    moves = np.zeros((PHASES, nodes, PHASES, nodes))
    for phase, node, moved in product(range(PHASES), range(nodes), range(3)):
        if phase + moved < PHASES:
            moves[phase, node, phase + moved, node] += grammar.advance[moved, node]
        else:
            moves[phase, node, 0] += grammar.advance[moved, node] * grammar.transitions[node]
    moves = moves.reshape(PHASES * nodes, -1)
    seen = np.exp(scores)[:, np.arange(PHASES) // 2][:, :, grammar.steps].reshape(len(scores), -1)
    ahead, behind = [grammar.first.ravel() * seen[0]], [grammar.last.ravel()]
    for row in range(1, len(scores)):
        ahead.append(ahead[-1] @ moves * seen[row])
        behind.insert(0, moves @ (behind[0] * seen[-row]))
    both = (np.array(ahead) * behind).reshape(len(scores), PHASES, nodes).sum(1) @ np.eye(3)[grammar.steps]
    assert grammar.infer(scores) == pytest.approx(both / both.sum(1, keepdims=True), abs=1e-3)


def test_a_step_between_all_others_does_not_hide_their_order():
    path = Marks.of_rows(np.repeat([1, 0, 2, 0, 3, 0, 4], 12))
    resting = (path.at(np.arange(84) + 0.5) == 0)[:, None, None]
    scores = np.where(resting == (np.arange(5) == 0), 0.0, -3.0) * np.ones((1, 3, 1))
    assert (
        Marks.of_rows(Grammar.fit([(path, 1.0)], 5, 12.0).infer(scores).argmax(1)).labels.tolist()
        == path.labels.tolist()
    )


def test_one_moment_of_each_step_is_enough():
    X, y = archive(10)
    given = [np.full(len(labels), -1) for labels in y[:5]]
    for step, labels in enumerate(given):
        labels[int(np.median(np.flatnonzero(y[step] == step)))] = step
    assert right(StepDiscovery().fit_predict(X, [*given, *[None] * 5]), y) > 0.95


def test_clear_looks_outweigh_the_labelled_order():
    X, y = archive(6)
    X[0], y[0] = X[0][::-1], y[0][::-1]
    assert right(StepDiscovery().fit_predict(X, [y[0], *[None] * 5]), y) > 0.95


def test_order_and_timing_decide_where_looks_do_not_carry_over():
    X, y = archive(8, lengths=(24, 30))
    rng = np.random.default_rng(0)
    X = [rows[:, rng.permutation(16)] * rng.choice([-1, 1], 16) for rows in X]
    stretched = [y[0][np.arange(len(labels)) * len(y[0]) // len(labels)] for labels in y]
    assert right(StepDiscovery().fit_predict(X, [y[0], *[None] * 7]), y) > right(stretched, y) - 0.03


def test_the_direction_of_motion_tells_steps_apart():
    """Reaching out and drawing back pass through the same places, in no set order."""
    rng, X, y = np.random.default_rng(0), [], []
    for _ in range(6):
        steps = np.concatenate([[0, 1] if rng.random() < 0.5 else [1, 0] for _ in range(4)])
        ramps = [np.linspace(*[-1, 1][:: 1 - 2 * step], rng.integers(15, 30)) for step in steps]
        X.append(np.concatenate(ramps)[:, None] + rng.normal(0, 0.05, (sum(map(len, ramps)), 3)))
        y.append(np.repeat(steps, list(map(len, ramps))))
    assert right(StepDiscovery().fit_predict(X, [*y[:2], *[None] * 4])[2:], y[2:]) > 0.9


@pytest.mark.parametrize("noise", [0.5, 4, 6])
def test_it_knows_how_often_it_is_right(noise):
    rng = np.random.default_rng(1)
    X, y = zip(*(recording(rng, rng.permutation(10) % 5, noise=noise) for _ in range(16)), strict=True)
    model = StepDiscovery().fit(X, [*y[:4], *[None] * 12])
    assert model.expected_accuracy_ == pytest.approx(right(model.labels_[4:], y[4:]), abs=0.08)
    is_right, sure = np.concatenate(model.labels_[4:]) == np.concatenate(y[4:]), np.concatenate(model.confidence_[4:])
    assert noise != 4 or is_right[sure < np.median(sure)].mean() < is_right[sure >= np.median(sure)].mean() - 0.05


@pytest.mark.parametrize("seed", range(12))
def test_any_labels_on_any_recordings_stand_as_they_were_given(seed):
    rng = np.random.default_rng(seed)
    lengths, width = rng.choice([1, 2, 7, 60, 400], rng.integers(1, 5)), rng.choice([1, 3, 70])
    X = [rng.normal(size=(rows, width)).cumsum(0) * (seed % 4 > 0) for rows in lengths]
    y = [np.repeat(rng.integers(-3, rng.choice([1, 3, 40]), rows), rng.choice([1, 9]))[:rows] for rows in lengths]
    y[0][rng.integers(len(y[0]))] = 0
    model = StepDiscovery().fit(X, y)
    for given, found, sure in zip(y, model.labels_, model.confidence_, strict=True):
        assert found[given >= 0].tolist() == given[given >= 0].tolist() and ((sure >= 0) & (sure <= 1 + 1e-9)).all()
    assert (model.expected_accuracy_ is None) == (np.concatenate(y) >= 0).all()
    assert list(map(len, model.predict(X))) == lengths.tolist()


def test_questions_walk_through_one_recording_and_then_seek_out_doubt():
    _, y = archive(6)
    found = {}
    for number, labels in enumerate(y):
        sure = np.where((labels == 3) & (number == 4), 0.2, 0.9)
        found[f"r{number}"] = Segments.from_rows(labels.astype(str), None, sure)
    first = questions(found, {})
    video = first[0].video
    assert [question.start_frame for question in first[:5]] == found[video].frames[:-1].tolist()
    assert {question.video for question in first[:5]} == {video} != {"r4"}

    begun = {video: found[video].only({"0", "1"})}
    assert begun[video].labels[-1] == UNKNOWN and questions(found, begun)[0][:3] == (video, "2", found[video].frames[2])
    doubtful, *rest = questions(found, {video: found[video]})
    assert doubtful[:2] == ("r4", "3") and video not in {question.video for question in rest}
    assert run_edges(y[4])[3] <= (doubtful.start_frame + doubtful.end_frame) / 2 < run_edges(y[4])[4]
    assert len({question.label for question in rest[:4]}) == 4
