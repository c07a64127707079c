"""The second paper's parts, each against its plain form."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.nn import functional

from segmentation.arrays import NO_LABEL
from segmentation.features.backbones import read_weights
from segmentation.segments import run_edges
from segmentation.tsm.design import PRESETS, View
from segmentation.tsm.network.fusion import HandFusion, align
from segmentation.tsm.network.hand_tsm import HandTsm
from segmentation.tsm.network.inputs import as_inputs, draw
from segmentation.tsm.network.shift import TemporalShift
from segmentation.tsm.prediction.cleaning import cleaned, shortest_runs
from segmentation.tsm.prediction.windows import Windows
from segmentation.tsm.training.clips import ClipSampler, hold_out
from segmentation.tsm.training.loop import Batch, Learner
from segmentation.tsm.views import stacked, view_of

CPU = torch.device("cpu")
(SMALL, _), (PAPER, PAPER_SCHEDULE) = PRESETS["small"], PRESETS["paper"]
NO_HAND = [np.nan] * 4


def pretrained(*names):
    return {name: read_weights(name, None) for name in names}


def test_shift_moves_an_eighth_each_way_within_clips():
    maps = torch.randn(2, 3, 16, 2, 2, dtype=torch.float64, requires_grad=True)
    plain = maps.detach().clone()
    plain[:, :, :2] = torch.cat([maps[:, 1:, :2], 0 * maps[:, :1, :2]], 1)
    plain[:, :, 2:4] = torch.cat([0 * maps[:, :1, 2:4], maps[:, :-1, 2:4]], 1)
    assert torch.equal(TemporalShift(3)(maps.flatten(0, 1)), plain.flatten(0, 1))
    assert torch.autograd.gradcheck(lambda x: TemporalShift(3)(x.flatten(0, 1)), maps)


def placements(*boxes):
    """Of one frame's two boxes."""
    view = View(np.zeros((1, 8, 8, 3), np.uint8), np.zeros((1, 2, 4, 4, 3), np.uint8), np.array([boxes], np.float32))
    return as_inputs(view, CPU).placements


@pytest.mark.parametrize(("left", "top", "side"), [(5, 9, 28), (0, 0, 14), (36, 36, 20), (-8, 45, 20)])
def test_alignment_is_resizing_and_padding(left, top, side):
    hand, canvas = torch.randn(1, 4, 14, 14), torch.zeros(1, 4, 168, 168)
    resized = functional.interpolate(hand, side, mode="nearest-exact")
    canvas[..., 56 + top : 56 + top + side, 56 + left : 56 + left + side] = resized
    both = placements(np.array([left, top, left + side, top + side]) / 56, NO_HAND)
    assert torch.equal(align(hand, both[:, 0], (56, 56)), canvas[..., 56:112, 56:112])
    assert not align(hand, both[:, 1], (56, 56)).any()


def test_fusion_is_the_convolution_of_the_concatenated_maps():
    fusion, scene, hands = HandFusion(8).eval(), torch.randn(1, 8, 12, 12), list(torch.randn(2, 1, 256, 3, 3))
    where = placements([0, 0, 0.5, 0.5], [0.25, 0.25, 1, 1])
    joined = torch.cat([scene, *(align(hand, where[:, slot], (12, 12)) for slot, hand in enumerate(hands))], 1)
    assert torch.allclose(fusion(scene, hands, where), fusion.norm(scene + fusion.mix(joined)), atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_a_hand_stays_in_its_place_under_scaling_cropping_and_turning(seed):
    """The picture's colours say where each pixel is, so an aligned crop must have the scene's colours."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((720, 1280))
    picture = np.dstack([60 + x // 10, 60 + y // 6, 0 * x + 128]).astype(np.uint8)
    centre = rng.random(2) * (seed > 1) + (seed == 1)  # two of them in the frame's corners
    view = view_of(picture, np.array([[*centre - 0.05, *centre + 0.05], NO_HAND]), PAPER)
    assert np.diff(view.boxes[0].reshape(2, 2), axis=0)[0] * [1280, 720] == pytest.approx([224, 224])
    wider = view_of(np.zeros((720, 1600, 3), np.uint8), None, PAPER)
    views = stacked([[view], [wider]])
    changes = [draw(rng, one, (224, 224), views.scene.shape[2]) for one in (view, wider)]
    scenes, hands, where = as_inputs(views, CPU, changes, (224, 224))
    inside = align(torch.ones(2, 1, 1, 1), where[:, 0], (224, 224))[0, 0] > 0
    difference = (align(hands[0], where[:, 0], (224, 224)) - scenes)[0][:, inside].abs()
    assert inside.sum() > 1500 and difference.median() < 0.02 and difference.quantile(0.9) < 0.08
    assert all(np.linalg.det(matrix) > 0 for matrix in (changes[0].scene, *changes[0].hands)), "a mirror image"


def noise_clip(design, rng, hands=((0.3, 0.1, 0.4, 0.3), (0.5, 0.6, 0.6, 0.9))):
    pictures = rng.integers(256, size=(design.frames, 45, 80, 3), dtype=np.uint8).repeat(16, 1).repeat(16, 2)
    return [view_of(picture, np.array(hands), design) for picture in pictures]


@pytest.mark.slow
def test_the_paper_preset_takes_a_step_with_the_papers_shapes():
    rng, network = np.random.default_rng(0), HandTsm(PAPER, 5, pretrained("resnet18", "resnet50"))
    clip, shapes = noise_clip(PAPER, rng), []
    network.fusion.register_forward_pre_hook(lambda _, given: shapes.extend([given[0].shape, given[1][0].shape]))
    before = network.arrays()
    batch = Batch(stacked([clip]), np.array([3]), [draw(rng, clip[4], PAPER_SCHEDULE.crop, 455)])
    assert Learner(network, PAPER_SCHEDULE, CPU).update(batch, 0.5).isfinite()
    assert clip[0].scene.shape == (256, 455, 3) and shapes == [(8, 256, 56, 56), (8, 256, 14, 14)]
    assert network.fusion.mix.weight.shape == (256, 768, 1, 1) and network.classifier.in_features == 2048
    for name, weights in network.named_parameters():
        assert weights.grad.isfinite().all() and weights.grad.any(), name
        assert (weights.detach().numpy() != before[name]).any(), name


@pytest.mark.parametrize(("shift", "hands"), [(True, True), (True, False), (False, False)])
def test_only_the_shift_sees_the_direction_of_time(shift, hands):
    design = replace(SMALL, shift=shift, hands=hands, frames=3)
    network = HandTsm(design, 4, pretrained("resnet18")).eval()
    for boxes in ([NO_HAND, NO_HAND], [NO_HAND, (0.9, 0.9, 1.2, 1.2)]):
        clip = noise_clip(design, np.random.default_rng(0), boxes if hands else [NO_HAND] * 2)
        forward, backward = network(as_inputs(stacked([clip, clip[::-1]]), CPU))
        assert forward.isfinite().all() and torch.allclose(forward, backward, atol=1e-4) != shift


def test_clips_are_balanced_and_surround_their_segments():
    labels = [np.repeat([0, 1, NO_LABEL, 0, 2], [900, 100, 50, 900, 1]), np.full(300, NO_LABEL)]
    clips = ClipSampler(labels, SMALL).draw(np.random.default_rng(0), 4000)
    counts = np.bincount([clip.label for clip in clips])
    assert counts[0] == pytest.approx(counts[1], abs=2) and 0 < counts[2] < 40
    assert all(labels[clip.video][clip.rows[2]] == clip.label for clip in clips)
    centres = [clip.rows[2] for clip in clips if clip.label == 1]
    assert (min(centres), max(centres)) == (900, 999) and abs(np.mean(centres) - 949.5) < 2
    inside = ClipSampler(labels, SMALL, surround=False).draw(np.random.default_rng(0), 500)
    assert all((labels[0][clip.rows] == clip.label).all() for clip in inside)


def test_whole_videos_are_held_out_but_never_a_class():
    labels = [np.array([0, 1])] * 9 + [np.array([0, 2])]
    splits = {tuple(hold_out(labels, 0.2, seed)) for seed in range(30)}
    assert len(splits) > 5 and all(len(split) == 2 and 9 not in split for split in splits)
    assert hold_out(labels[:4], 0.2, 0) == []


def test_thresholds_have_a_floor_and_a_cap():
    lengths = {0: [10, 12, 14], 1: [8, 8, 200], 2: [500, 510]}
    labels = [np.repeat(label, length) for label, some in lengths.items() for length in some]
    assert shortest_runs(labels, 3, 1.5, 32).tolist() == [np.ceil(12 - 1.5 * np.std([10, 12, 14])), 4, 32]


@pytest.mark.parametrize("seed", range(10))
def test_online_cleaning_is_the_papers_rule(seed):
    rng, shortest = np.random.default_rng(seed), np.array([3, 6, 9])
    labels = np.repeat([0, *rng.integers(3, size=30)], [12, *rng.integers(1, 12, 30)])
    plain, edges = labels.copy(), run_edges(labels)
    for start, end in pairwise(edges[1:]):
        if end - start < shortest[labels[start]]:
            plain[start:end] = plain[start - 1]
    assert cleaned(np.array_split(np.eye(3)[labels], 40), shortest)[:, 0].tolist() == plain.tolist()


@pytest.mark.parametrize(("rows", "batch"), [(1, 1), (19, 8), (21, 1), (3000, 1), (3000, 8)])
def test_coarse_windows_give_the_labels_of_a_window_on_every_frame(rows, batch):
    rng = np.random.default_rng(rows)
    truth = np.repeat(np.cumsum(rng.integers(1, 5, 40)) % 5, rng.integers(21, 300, 40))[:rows]
    views = [View(np.full((1, 1, 3), label, np.uint8), np.zeros((2, 0, 0, 3)), np.zeros((2, 4))) for label in truth]

    asked = []

    def network(clips):
        asked.extend(middles := clips.scene[:, 0, 0, 0].reshape(-1, 5)[:, 2])
        return np.eye(5)[middles]

    coarse = Windows(network, SMALL, 20, batch=batch)
    assert np.concatenate(list(coarse.over(views))).argmax(1).tolist() == truth.tolist()
    assert len(asked) <= rows / 10 + 2
