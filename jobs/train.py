"""ray job submit --working-dir . -- python jobs/train.py SOURCE MODEL --labels LABELS"""

import sys

from segmentation.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
