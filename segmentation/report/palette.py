"""The colours of steps."""

import numpy as np

# Paul Tol's muted scheme and Okabe and Ito's, both made for colour-blind readers. Steps are also numbered.
COLOURS = tuple(
    "#332288 #88ccee #117733 #ddcc77 #882255 #44aa99 #e69f00 #0072b2 #f0e442 #aa4499 #999933 #cc6677 #d55e00".split()
)


def ink(colour: str) -> str:
    """The colour of text that is readable on it."""
    return "#fff" if np.dot(list(bytes.fromhex(colour[1:])), [0.3, 0.59, 0.11]) < 125 else "#111"
