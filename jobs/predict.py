"""ray job submit --working-dir . -- python jobs/predict.py SOURCE OUT --model MODEL"""

import sys

from segmentation.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
