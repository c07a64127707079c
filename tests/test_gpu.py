"""Half precision against float32 on the CPU: on the GPU where there is one, and otherwise in the CPU's bfloat16."""

from benchmarks import gpu
from segmentation import devices


def test_features_and_discovered_labels_agree():
    cosine, equal = gpu.feature_agreement(devices.device())
    assert cosine > 0.99 and equal >= 0.97


def test_a_tsm_learns_in_mixed_precision_and_its_labels_agree():
    accuracy, equal = gpu.tsm_agreement(devices.device())
    assert accuracy >= 0.8 and equal >= 0.97
