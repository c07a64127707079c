import os

# As in the product's workers. Set before numpy loads, for the tests that call the mathematics directly.
os.environ.setdefault("OMP_NUM_THREADS", "1")
