"""A program with every `kermes.*` call. `python stored_program.py FILE` exports it."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

X = np.random.default_rng(0).standard_normal((6, 6), np.float32)


def program(x):
    """Each result is near zero."""
    linalg, eye = lax.linalg, jnp.eye(len(x))
    u, values, vt = jnp.linalg.svd(x)
    q, r, order = linalg.qr(x, pivoting=True)
    h, turn = jax.scipy.linalg.hessenberg(x, calc_q=True)
    lu, pivots, _ = linalg.lu(x)
    rows = linalg.lu_pivots_to_permutation(pivots, len(x))
    updated = linalg.cholesky_update(eye, x[0])
    below, above = x[0].at[0].set(0), x[1].at[-1].set(0)
    bands = jnp.diag(below[1:], -1) + 9 * eye + jnp.diag(above[:-1], 1)
    factors, taus = jnp.linalg.qr(x, mode="raw")
    reflected = linalg.ormqr(factors.T, taus, x, transpose=True)
    return jnp.stack(
        [
            u * values @ vt - x,
            q @ r - x[:, order],
            turn @ h @ turn.T - x,
            (jnp.tril(lu, -1) + eye) @ jnp.triu(lu) - x[rows],
            updated.T @ updated - eye - jnp.outer(x[0], x[0]),
            bands @ linalg.tridiagonal_solve(below, jnp.full(len(x), 9.0), above, x) - x,
            reflected - jnp.triu(factors.T),
            linalg.ormqr(factors.T, taus, reflected) - x,
        ]
    )


if __name__ == "__main__":
    jax.config.update("jax_traceback_in_locations_limit", 0)  # Keeps paths out of the file.
    exported = jax.export.export(jax.jit(program), platforms=["kermes"])(X)
    Path(sys.argv[1]).write_bytes(exported.serialize())
