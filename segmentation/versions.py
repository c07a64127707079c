"""The version of each stage whose results are stored. Raise one when the same input would give another result.

A method's is in `registry.py`, and a kind of cached row has its own beside the code that makes it.
"""

RELEASE = "0.1.0"
# Of decoding and of feature files: recordings that were skipped for a lasting reason are tried again.
READING = 1
# Of the report and the tables beside it, which are then drawn again.
REPORT = 4
# Of the training loop: checkpoints are discarded, and a model is trained anew.
TRAINING = 1
