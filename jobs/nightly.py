"""ray job submit --working-dir . -- python jobs/nightly.py CONFIG"""

import sys

from segmentation.cli import main

if __name__ == "__main__":
    main(["nightly", *sys.argv[1:]])
