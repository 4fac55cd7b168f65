"""Rows for updates of variables, and for random numbers."""

import numpy as np

from sweep.draws import Variable
from sweep.row import rows

PHILOX = 1


def optimiser(op, order, **attributes):
    """In `order`, v is a variable, + one that is positive, g the gradient, the rest settings."""

    def arguments(d):
        makers = {
            "v": lambda: Variable(d.between(-2, 2, d.n, 11)),
            "+": lambda: Variable(d.between(4, 8, d.n, 11)),
            # The CPU's complex root of a square overflows as a fourth power would.
            "g": lambda: np.sqrt(np.sqrt(d())) if d.dtype.is_complex else d(),
            "s": lambda: d.between(0.1, 0.9),
            # A low decay would make the variance a small difference of large terms.
            "d": lambda: d.between(0.8, 0.95),
            "-": lambda: d.cast(-0.5),
            "i": lambda: np.int64(3),
            # Among many rows, the CPU's threads would race for one that is named twice.
            "x": lambda: (d.indices if d.n < 100 else d.distinct)(d.n, d.n),
        }
        return *[makers[letter]() for letter in order], attributes

    return rows(f"Resource{'Sparse' * ('x' in order)}Apply{op}", arguments, sums=True)


def scatter(d):
    return Variable(d()), d.distinct(d.n, 4), d(4, 11)


def divided(variable, indices, updates):
    result = variable.value.copy()
    result[indices] /= updates
    return result


def key_and_counter(d):
    key, counter = (d.rng.integers(2**64, size=size, dtype=np.uint64) for size in (1, 2))
    return [d.n, 11], key, counter, PHILOX


def generator(d):
    return Variable(d.rng.integers(2**63, size=3)), np.int64(PHILOX)


def from_generator(d):
    return *generator(d), [d.n, 11], {"dtype": d.dtype}


def bounds(d):
    low, high = (d.cast(x) for x in np.sort(d(2)))
    return low, d.cast(high + 1) if d.regime == "ordinary" else high


SEEDS = {"seed": 3, "seed2": 5}

ROWS = [
    *rows(
        "AssignVariableOp AssignAddVariableOp AssignSubVariableOp", lambda d: (Variable(d()), d())
    ),
    *rows("ResourceGather", lambda d: (Variable(d()), d.indices(d.n, d.n), {"dtype": d.dtype})),
    *rows(
        """ResourceScatterAdd ResourceScatterSub ResourceScatterMul
        ResourceScatterMax ResourceScatterMin ResourceScatterUpdate""",
        scatter,
    ),
    *rows(
        "ResourceGatherNd",
        lambda d: (Variable(d()), d.indices(6, d.n, 2, bad=11), {"dtype": d.dtype}),
    ),
    *rows("ResourceScatterDiv", scatter, exact=divided),
    *rows(
        """ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdUpdate
        ResourceScatterNdMax ResourceScatterNdMin""",
        lambda d: (Variable(d()), d.distinct(d.n, 4)[:, None], d(4, 11)),
    ),
    *rows("ResourceStridedSliceAssign", lambda d: (Variable(d()), [1], [5], [2], d(2, 11))),
    *rows("ResourceStridedSliceAssign", lambda d: (Variable(d()), [1], [5], [1], d(4, 11))),
    *optimiser("AdaMax", "vv+sssssg"),
    *optimiser("Adadelta", "v++sssg"),
    *optimiser("Adagrad", "v+sg"),
    *optimiser("AdagradDA", "vv+gsssi"),
    *optimiser("AdagradV2", "v+ssg"),
    *optimiser("Adam", "vv+ssssssg"),
    *optimiser("AddSign", "vvssssg"),
    *optimiser("CenteredRMSProp", "vv+vsdssg"),
    *optimiser("Ftrl", "v+vgsss-"),
    *optimiser("FtrlV2", "v+vgssss-"),
    *optimiser("FtrlV2", "v+vgssss-", multiply_linear_by_lr=True),
    *optimiser("GradientDescent", "vsg"),
    *optimiser("KerasMomentum", "vvsgs"),
    *optimiser("Momentum", "vvsgs"),
    *optimiser("PowerSign", "vvssssg"),
    *optimiser("ProximalAdagrad", "v+sssg"),
    *optimiser("ProximalGradientDescent", "vsssg"),
    *optimiser("RMSProp", "v+vssssg"),
    *optimiser("AdamWithAmsgrad", "vv++ssssssg"),
    *optimiser("Adadelta", "v++sssgx"),
    *optimiser("Adagrad", "v+sgx"),
    *optimiser("Adagrad", "v+sgx", update_slots=False),
    *optimiser("AdagradDA", "vv+gxsssi"),
    *optimiser("AdagradV2", "v+ssgx"),
    *optimiser("CenteredRMSProp", "vv+vsdssgx"),
    *optimiser("Ftrl", "v+vgxsss-"),
    *optimiser("FtrlV2", "v+vgxssss-"),
    *optimiser("FtrlV2", "v+vgxssss-", multiply_linear_by_lr=True),
    *optimiser("KerasMomentum", "vvsgxs"),
    *optimiser("KerasMomentum", "vvsgxs", use_nesterov=True),
    *optimiser("Momentum", "vvsgxs"),
    *optimiser("Momentum", "vvsgxs", use_nesterov=True),
    *optimiser("ProximalAdagrad", "v+sssgx"),
    *optimiser("ProximalGradientDescent", "vsssgx"),
    *optimiser("RMSProp", "v+vssssgx"),
    *rows("StatelessRandomGetKeyCounter", lambda d: (d(2),)),
    *rows(
        "RandomUniform RandomStandardNormal",
        lambda d: ([d.n, 11], {"dtype": d.dtype, **SEEDS}),
        sums=True,
    ),
    *rows("RandomUniformInt", lambda d: ([d.n, 11], *bounds(d), SEEDS)),
    *rows(
        "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessRandomUniformFullIntV2",
        lambda d: (*key_and_counter(d), {"dtype": d.dtype}),
        sums=True,
    ),
    *rows("StatelessRandomUniformIntV2", lambda d: (*key_and_counter(d), *bounds(d))),
    *rows("RngSkip", lambda d: (*generator(d), np.int64(9))),
    *rows("RngReadAndSkip", lambda d: (generator(d)[0], PHILOX, np.uint64(9))),
    *rows(
        "StatefulStandardNormalV2 StatefulUniform StatefulUniformFullInt",
        from_generator,
        sums=True,
    ),
    *rows("StatefulUniformInt", lambda d: (*generator(d), [d.n, 11], *bounds(d))),
]
