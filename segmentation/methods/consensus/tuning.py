"""Every constant that the default method is tuned by, and the limits that bound its cost.

Lengths count typical steps, so that none depends on a frame rate. `benchmarks.ablation` moves each constant in turn.
"""

from typing import NamedTuple

# Of the sample in all: pooled rows, and those times their width.
MOST_ROWS, MOST_VALUES = 30_000, 8_000_000
# Aligning takes time with the square of the nodes.
MOST_NODES = 1200
# What the time scale is judged from.
MOST_RECORDINGS, MOST_STRETCHES, MOST_COLUMNS = 24, 96, 256
# What the components are.
MOST_COVARIANCE_ROWS = 4000


class Tuning(NamedTuple):
    """Those that count something are rounded where they are used."""

    # The steps of a cycle while their number is open. Up to twice as many are looked for.
    usual_steps: float = 12
    # The cosine above chance from which stretches count as aligned. Unrelated ones reach about 0.03.
    aligned: float = 0.05

    # Enough for a step to have phases, and for a brief one between long ones to have a few rows.
    rows_per_step: float = 12
    # Values beyond two standard deviations are compressed, so that a spike or a lost hand is not a step.
    squash: float = 0.5
    # Of each view. With half as many, steps that differ in a detail run together.
    components: float = 32
    # What lasts about a step counts as slow, so that the swings of periodic work average out.
    slow_width: float = 0.8
    # The share of a recording's own mean that is removed, and with it most of camera and person.
    centring: float = 0.9
    # From 0 to 1: how far weak components are raised to the strong ones, which are often just posture or light.
    whitening: float = 0.4

    # Each is wrong in its own way. More of them gain little.
    members: float = 16
    # Clusters that leave under this share of the looks' persistence leave only noise. Real recordings leave over 0.5.
    white: float = 0.35
    # A step needs a start, a middle and an end to be aligned by.
    nodes_per_step: float = 3.3
    # In standard deviations of the cosine: how much more alike makes a match e times as likely.
    temperature: float = 1.2
    # The chance of leaving the usual course at any point: for another place in a pass, or by ending a step early.
    jump: float = 0.02
    # The pull of a node's neighbours in time, where its matches together have up to 1. It holds a step together.
    neighbours: float = 0.2
    # A member finds up to this share more clusters than steps. Without, it cuts long steps and loses short ones.
    overshoot: float = 0.75
    # In log squared error: how much readier clusters are to merge if one always follows the other.
    adjacency: float = 3.0

    # Each has its own looks, and together they make a step's length bell-shaped.
    phases: float = 5
    # Rows within a step are far from independent. A whole step counts as this many observations.
    evidence: float = 2.0

    # Fewer steps than usual must widen the gap by this share, since a lost step costs more than one too many.
    # A step that explains less than this share of what the mean one does is part of another.
    fewer: float = 0.25
    # Time scales and counts within this share of the best are as good.
    tie: float = 0.12

    # An idle step changes less than this share of what the typical one does.
    still: float = 0.35
    # Filler lies next to this share of all changes of step, or opens and closes this share of the recordings.
    filler: float = 0.7
    # A stretch is unrelated if it is this many times as far from every step, squared, as rows usually are.
    unrelated: float = 5.0

    # Below this trust no steps count as shared. Noise and unrelated recordings reach about 0.25.
    doubtful: float = 0.3
    # Two procedures align with each other less than this share of how each does with itself.
    apart: float = 0.1
