"""ray job submit --working-dir . -- python jobs/discover.py SOURCE OUT"""

import sys

from segmentation.cli import main

if __name__ == "__main__":
    main(["discover", *sys.argv[1:]])
