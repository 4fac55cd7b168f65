"""Compiles Pallas kernels: docs/pallas.md has the design.

`step` turns a kernel into a pure function of whole arrays, with `views` for its references. `order`
finds the axes of the grid whose steps are independent, from what `spans` knows of their indices.
`call` emits the function as a grid of workgroups.
"""


class Unsupported(Exception):
    """Why a kernel must be interpreted: the end of a sentence that starts with "it"."""
