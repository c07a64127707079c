"""Each fast form against the paper's plain form."""

from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score

import segmentation
from segmentation.methods import spectral
from segmentation.methods.taec import assignment, embedding, networks, ordered
from segmentation.methods.taec.gaussians import Gaussians, moments
from tests.helpers import accuracy, frame_labels, recording, write_archive


def test_similarity_is_equation_2():
    points = np.random.default_rng(0).normal(size=(30, 3))
    scale = [sorted(np.linalg.norm(points - point, axis=1))[9] for point in points]
    plain = [
        [
            np.exp(-((points[i] - points[j]) ** 2).sum() / (scale[i] * scale[j]) - ((i - j) / 30) ** 2 * 18)
            for j in range(30)
        ]
        for i in range(30)
    ]
    np.testing.assert_allclose(spectral.similarity(points), plain)


@pytest.mark.parametrize("same", [12, 40])
def test_identical_rows_have_a_scale(same):
    points = np.random.default_rng(0).normal(size=(40, 3))
    points[:same] = 0
    assert np.isfinite(spectral.similarity(points)).all()


@pytest.mark.parametrize("seed", range(5))
def test_normalised_cut_matches_scikit_learn(seed):
    affinity = spectral.similarity(recording(np.random.default_rng(seed), range(5), noise=0.8)[0])
    plain = spectral_clustering(affinity, n_clusters=5, random_state=0)
    assert adjusted_rand_score(plain, spectral.normalised_cut(affinity, 5, 0)) > 0.97


def centroids(videos, seed, noise, steps=6):
    rng = np.random.default_rng(seed)
    looks = rng.normal(size=(steps, 8))
    return np.array([rng.permutation(looks + rng.normal(0, noise, looks.shape)) for _ in range(videos)])


@pytest.mark.parametrize(("videos", "seed", "noise"), [(1, 0, 1), (5, 0, 1), (20, 1, 2), (200, 2, 0.7), (200, 3, 1.5)])
def test_assignment_costs_no_more_than_every_hub(videos, seed, noise):
    points = centroids(videos, seed, noise)
    hubs = (np.array([linear_sum_assignment(cdist(hub, video))[1] for video in points]) for hub in points)
    found = assignment.assign(points, 0)
    assert (np.sort(found) == np.arange(6)).all()
    assert assignment.cost(points, found) <= min(assignment.cost(points, hub) for hub in hubs) + 1e-6


def test_videos_beyond_the_sample_join_the_right_cliques():
    points = centroids(600, 0, 0.05)
    cliques = np.take_along_axis(points, assignment.assign(points, 0)[..., None], axis=1)
    assert cliques.std(0).max() < 0.06


@pytest.mark.parametrize("seed", range(30))
def test_viterbi_matches_every_path(seed):
    rng = np.random.default_rng(seed)
    rows, order = rng.integers(4, 11), rng.permutation(4)[: rng.integers(1, 5)]
    scores = rng.normal(size=(rows, 4))
    paths = [np.repeat(order, np.diff([0, *cuts, rows])) for cuts in combinations(range(1, rows), len(order) - 1)]
    assert (ordered.viterbi(scores, order) == max(paths, key=lambda path: scores[range(rows), path].sum())).all()


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_mallows_leaves_the_usual_order_on_good_evidence(order):
    labels = np.repeat(order, [5, 9, 7])
    assert (ordered.mallows(np.eye(3)[labels] * 3, np.arange(3)) == labels).all()


def test_gaussians_from_summed_statistics_match_scipy():
    rows, labels = recording(np.random.default_rng(0), [1, 0], width=3, lengths=(80, 90))
    model = Gaussians.fit(moments(rows[::2], labels[::2], 3) + moments(rows[1::2], labels[1::2], 3))
    own = rows[labels == 1]
    plain = multivariate_normal(own.mean(0), np.cov(own.T, bias=True)).logpdf(own)
    np.testing.assert_allclose(model.log_likelihood(own)[:, 1], plain, atol=0.02)
    assert model.order.tolist() == [1, 0]


@pytest.mark.parametrize("name", ["ssten", "tcn", "mlp", "aemlp", "rankloss"])
def test_every_parameter_gets_a_gradient(name):
    torch.manual_seed(0)
    network = networks.build(name, 7, 4)
    network.loss(torch.randn(1, 7, 50), torch.arange(50) / 50).backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())


def test_ssten_learns_relative_time():
    videos = [recording(np.random.default_rng(seed), range(5))[0] for seed in range(5)]
    embedded = embedding.embed("ssten", embedding.train("ssten", videos[:4], 5, 0), 5, videos[4:])[0]
    assert np.corrcoef(embedded[:, -1], np.arange(len(embedded)))[0, 1] > 0.95


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"method": "taec"}, 90),
        ({"method": "cte"}, 80),
        ({"method": "taec", "embedding": "rankloss", "decoding": "mallows"}, 80),
        ({"method": "taec", "embedding": "none", "assignment": "time", "order": "shared"}, 95),
        ({"method": "taec", "embedding": "none", "temporal_sigma": 0, "spatial_sigma": 3, "decoding": "none"}, 95),
    ],
)
def test_published_methods_find_plain_steps_and_label_new_videos(tmp_path, options, least):
    truth = write_archive(tmp_path / "in")
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4, **options)
    truth |= write_archive(tmp_path / "in", count=3, first=6)
    segmentation.discover(tmp_path / "in", tmp_path / "out", frozen=True)
    assert accuracy(tmp_path / "out", truth) >= least


def test_taec_passes_through_every_step_once(tmp_path):
    write_archive(tmp_path / "in", order=[0, 1, 0, 2])
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=3, method="taec", embedding="none")
    for labels in frame_labels(tmp_path / "out").values():
        assert (labels[1:] != labels[:-1]).sum() == 2
