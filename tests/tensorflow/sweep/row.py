"""What the sweep knows of an op."""

import dataclasses
from collections.abc import Callable


@dataclasses.dataclass(frozen=True)
class Row:
    # Takes a Draw, and gives the op's inputs in order. A last item that is a dict has attributes.
    arguments: Callable
    # A sum's rounding error goes with its largest term, so it is measured against the largest
    # result. Otherwise each element is held to its own size.
    sums: bool = False
    # Maps the results to what of them is defined: a vector's sign may not be.
    view: Callable | None = None
    # A function of the API, and the words in its docstring that let a GPU accept bad indices.
    on_gpus: tuple[Callable, str] | None = None
    # The op in NumPy, for where the CPU's own kernel loses digits or overflows, in any type.
    exact: Callable | None = None
    # How far a NaN or an infinity spreads depends on which known zeros an algorithm multiplies by.
    # Then it must show on both devices, and the elements that it reaches on neither must agree.
    spreads: bool = False
    # With a NaN, the CPU's result depends on the NaN's place and on the width of its vectors, and
    # is not even right for the other elements. So there is nothing to hold the device to.
    is_erratic_with_nan: bool = False
    has_type: Callable = lambda dtype: True
    # The `n` at which memory is watched.
    large: int = 4096


def rows(names, arguments, **options):
    return [(name, Row(arguments, **options)) for name in names.split()]
