# From the repository's root: docker build -f infra/Dockerfile -t actionseg .
# The base's Ray, Python and CUDA must match constraints.txt and the torch that it pins.
FROM rayproject/ray:2.61.0-py311-cu130

WORKDIR /home/ray/actionseg
COPY --chown=ray constraints.txt pyproject.toml README.md LICENSE ./
COPY --chown=ray segmentation segmentation
COPY --chown=ray jobs jobs
RUN pip install --no-cache-dir -c constraints.txt . && rm -rf build

# With the default weights in the image, a night does not depend on the model hub.
RUN python -c "from segmentation.features.backbones import read_weights; read_weights('resnet18', None)"

ENV RAY_USAGE_STATS_ENABLED=0 HF_HUB_DISABLE_TELEMETRY=1
