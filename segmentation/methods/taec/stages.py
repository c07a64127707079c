"""TAEC's stages. CTE and the paper's ablations are other settings of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from segmentation.arrays import Arrays, flatten, restore
from segmentation.execution.engine import on_device
from segmentation.methods import spectral
from segmentation.methods.consensus.survey import outline
from segmentation.methods.protocol import FeatureSource, Found, Loaded, Workload, to_segments
from segmentation.methods.rows import Scaler, kmeans, pool, relative_time, unpool
from segmentation.methods.taec import assignment, ordered
from segmentation.methods.taec.gaussians import Gaussians, moments
from segmentation.registry import call
from segmentation.segments import Segments
from segmentation.settings import MethodSettings
from segmentation.timeline import Timeline

_ROWS_PER_STEP = 24
_MOST_PLAIN_DIMENSIONS = 128
_TRAINING_VALUES = 100_000_000
_TRAIN, _EMBED = (partial(call, f"methods.taec.embedding:{function}") for function in ("train", "embed"))


@dataclass(frozen=True)
class Variant:
    embedding: str = "ssten"
    clustering: str = "two-step"
    assignment: str = "hub"
    order: str = "video"
    decoding: str = "viterbi"
    temporal_sigma: float = spectral.TEMPORAL_SIGMA
    spatial_sigma: float | None = None

    @classmethod
    def of(cls, settings: MethodSettings) -> "Variant":
        cte = cls(embedding="mlp", clustering="kmeans", order="shared")
        return replace(cte if settings.method == "cte" else cls(), **settings.ablations)


class Clusters(NamedTuple):
    """A video's own clusters, numbered by mean time. `labels` are those of its landmarks."""

    labels: np.ndarray
    centroids: np.ndarray


def _to_full_rate(values: np.ndarray, size: int, rows: int) -> np.ndarray:
    centres = (np.arange(len(values)) + 0.5) * size - 0.5
    return np.column_stack([np.interp(np.arange(rows), centres, column) for column in values.T])


@dataclass(frozen=True)
class Stages:
    """What workers run. `model` grows as the stages go: the embedding, then centres, then Gaussians."""

    variant: Variant
    seed: int
    model: Callable[[], Arrays]

    def _embedded(self, batch: list[FeatureSource]) -> Iterator[tuple[np.ndarray, Timeline]]:
        model = self.model()
        scaler, loaded = restore("scaler.", Scaler, model), [recording.load() for recording in batch]
        videos = [pool(scaler(rows), int(model["size"])) for rows, _ in loaded]
        if self.variant.embedding == "none":
            videos = [rows @ model["basis"] for rows in videos]
        else:
            weights = {key.removeprefix("network."): model[key] for key in model if key.startswith("network.")}
            videos = on_device(_EMBED, self.variant.embedding, weights, int(model["steps"]), videos)
        return zip(videos, (timeline for _, timeline in loaded), strict=True)

    def centres(self, sample: list[FeatureSource]) -> np.ndarray:
        points = np.concatenate([spectral.landmarks(rows)[0] for one in sample for rows, _ in self._embedded([one])])
        return np.asarray(kmeans(points, int(self.model()["steps"]), self.seed).cluster_centers_)

    def _affinity(self, points: np.ndarray) -> np.ndarray:
        variant = self.variant
        return spectral.similarity(points, temporal_sigma=variant.temporal_sigma, spatial_sigma=variant.spatial_sigma)

    def _cluster(self, embedded: np.ndarray) -> Clusters:
        model, variant, points = self.model(), self.variant, spectral.landmarks(embedded)[0]
        if variant.clustering == "kmeans":
            centres = model["centres"]
            return Clusters(((centres**2).sum(1) - 2 * points @ centres.T).argmin(1).astype(np.uint8), centres[:0])
        steps = int(model["steps"])
        labels = spectral.normalised_cut(self._affinity(points), steps, self.seed)
        labels = np.argsort(_by_mean_time(labels, steps)).astype(np.uint8)[labels]
        centroids = [points[labels == min(cluster, labels.max())].mean(0) for cluster in range(steps)]
        return Clusters(labels, np.array(centroids))

    def cluster(self, batch: list[FeatureSource]) -> list[Clusters]:
        return [self._cluster(embedded) for embedded, _ in self._embedded(batch)]

    def explain(self, recording: FeatureSource) -> tuple[np.ndarray, np.ndarray]:
        embedded, _ = next(self._embedded([recording]))
        gaussians = restore("gaussians.", Gaussians, self.model())
        return self._affinity(spectral.landmarks(embedded)[0]), gaussians.log_likelihood(embedded)

    def moments(self, batch: list[tuple[FeatureSource, np.ndarray]]) -> np.ndarray:
        videos = zip(self._embedded([recording for recording, _ in batch]), batch, strict=True)
        steps = int(self.model()["steps"])
        at_rows = ((rows, unpool(own, spectral.landmarks(rows)[1], len(rows))) for (rows, _), (_, own) in videos)
        return np.sum([moments(rows, labels, steps) for rows, labels in at_rows], 0)

    def _assigned(self, embedded: np.ndarray, gaussians: Gaussians) -> np.ndarray:
        """For a video that was not there when the model was made."""
        labels, centroids = self._cluster(embedded)
        if self.variant.clustering == "kmeans" or self.variant.assignment == "time":
            return labels
        return np.argsort(assignment.match_to_hub(centroids[None], gaussians.means)[0])[labels]

    def label(self, batch: list[tuple[FeatureSource, np.ndarray | None]]) -> list[Segments]:
        gaussians, size = restore("gaussians.", Gaussians, self.model()), int(self.model()["size"])
        segments = []
        for (embedded, timeline), (recording, known) in zip(self._embedded([r for r, _ in batch]), batch, strict=True):
            clusters = self._assigned(embedded, gaussians) if known is None else known
            scores = _to_full_rate(gaussians.log_likelihood(embedded), size, recording.rows)
            own_order = _by_mean_time(clusters, scores.shape[1])[: len(np.unique(clusters))]
            if self.variant.decoding == "viterbi":
                labels = ordered.viterbi(scores, own_order if self.variant.order == "video" else gaussians.order)
            elif self.variant.decoding == "mallows":
                labels = ordered.mallows(scores, gaussians.order)
            else:
                labels = unpool(clusters, size * spectral.landmarks(embedded)[1], recording.rows)
            segments.append(to_segments(labels, timeline, softmax(scores, axis=1)[np.arange(len(labels)), labels]))
        return segments


def _by_mean_time(labels: np.ndarray, steps: int) -> np.ndarray:
    """Clusters in order of their mean time, the empty ones last."""
    counts = np.bincount(labels, minlength=steps)
    times = np.bincount(labels, relative_time(len(labels)), steps) / np.maximum(counts, 1)
    return np.argsort(np.where(counts > 0, times, np.inf), kind="stable")


def _fit_embedding(sample: list[FeatureSource], variant: Variant, steps: int | None, seed: int) -> Arrays:
    recordings, lengths = Loaded(sample), [recording.rows for recording in sample]
    scaler, steps, shared = outline(recordings, lengths, steps, seed)
    size = max(round(float(np.median(lengths)) / (steps * _ROWS_PER_STEP)), 1)
    model = flatten("scaler.", scaler) | {"size": np.array(size), "steps": np.array(steps), "shared": np.array(shared)}
    every = sum(lengths) // size * len(scaler.columns) // _TRAINING_VALUES + 1
    videos = [pool(scaler(recordings[index]), size) for index in range(0, len(sample), every)]
    if variant.embedding == "none":  # wide features keep their principal components, or no Gaussian could be fitted
        scatter = np.sum([rows.T @ rows for rows in videos], axis=0)
        return model | {"basis": np.linalg.eigh(scatter)[1][:, -_MOST_PLAIN_DIMENSIONS:]}
    weights = on_device(_TRAIN, variant.embedding, videos, steps, seed)
    return model | {f"network.{key}": value for key, value in weights.items()}


def _stages(workload: Workload, model: Arrays) -> Stages:
    return Stages(Variant.of(workload.settings), workload.settings.seed, workload.engine.share(model))


def _batches(workload: Workload, labels: Mapping[str, np.ndarray]) -> list[list[tuple[FeatureSource, Any]]]:
    return [[(recording, labels.get(recording.name)) for recording in batch] for batch in workload.batches()]


def apply(workload: Workload, model: Arrays, labels: Mapping[str, np.ndarray] | None = None) -> dict[str, Segments]:
    stage, batches = _stages(workload, model).label, _batches(workload, labels or {})
    done = workload.engine.map(workload.prefix + "label", stage, batches, wants_gpu=True)
    return {r.name: segments for batch, answers in done for (r, _), segments in zip(batch, answers, strict=True)}


recognise = apply


def explain(workload: Workload, model: Arrays) -> tuple[np.ndarray, np.ndarray]:
    return _stages(workload, model).explain(workload.recordings[0])


def fit(workload: Workload, before: Mapping[str, Segments]) -> Found:
    """As published, each run starts afresh, so `before` goes unused."""
    variant, engine, seed = Variant.of(workload.settings), workload.engine, workload.settings.seed
    embedding = partial(_fit_embedding, workload.sample(), variant, workload.settings.steps, seed)
    model = engine.run(workload.prefix + "embedding", embedding, wants_gpu=True)
    if variant.clustering == "kmeans":
        centres = partial(_stages(workload, model).centres, workload.sample())
        model = model | {"centres": engine.run(workload.prefix + "k-means", centres, wants_gpu=True)}

    stages = _stages(workload, model)
    clusters = workload.map("cluster", stages.cluster, wants_gpu=True)
    labels = {name: own.labels for name, own in clusters.items()}
    if variant.clustering == "two-step" and variant.assignment == "hub":
        with engine.progress.timed(workload.prefix + "assign"):
            cliques = assignment.assign(np.array([own.centroids for own in clusters.values()]), seed)
        to_steps = np.argsort(cliques, axis=1).astype(np.uint8)
        labels = {name: steps[own] for (name, own), steps in zip(labels.items(), to_steps, strict=True)}

    summed = engine.map(workload.prefix + "gaussians", stages.moments, _batches(workload, labels), wants_gpu=True)
    model = model | flatten("gaussians.", Gaussians.fit(np.asarray(sum(part for _, part in summed))))
    names = list(map(str, range(int(model["steps"]))))
    return Found(model, names, apply(workload, model, labels), bool(model["shared"]))
