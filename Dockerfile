# Kermes with JAX or TensorFlow. It takes the wheel that `make wheel` leaves in dist/.
# These are the steps of `make test-wheel`; the image itself is untested.
#
#   docker build --tag kermes --build-arg FRAMEWORK=jax .
#   docker run --rm -it --device /dev/kfd --device /dev/dri kermes kermes doctor

FROM ubuntu:24.04

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

# Any requirement of pip's, such as jax or tensorflow-cpu==2.21.*
ARG FRAMEWORK=jax
COPY dist/kermes-*.whl /tmp/wheel/
RUN pip install --no-cache-dir /tmp/wheel/kermes-*.whl "$FRAMEWORK"

CMD ["kermes", "doctor"]
