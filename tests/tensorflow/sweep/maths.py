"""Rows for element-wise ops, reductions, linear algebra and transforms."""

import numpy as np
import scipy.special
import tensorflow as tf

from sweep.row import rows


def rebuilt_from_eigh(values, vectors):
    return values, (vectors * values[..., None, :]) @ vectors.conj().mT


def complex_type(d):
    return tf.complex128 if d.dtype.real_dtype == tf.float64 else tf.complex64


def cast_to(name):
    """A float that the integer cannot hold is left out: the CPU's result for it is undefined."""
    target = tf.as_dtype(name)

    def arguments(d):
        x = d()
        if d.is_inexact and target.is_integer:
            real = np.real(x.astype(complex))
            x = np.where((target.min < real) & (real < target.max), x, np.zeros_like(x))
        return x, {"DstT": target}

    return arguments


def power(d):
    return d(), d.positive(11) if d.regime == "ordinary" else d(11)


def elu(x, slope=1.0, scale=1.0):
    return scale * np.where(x < 0, slope * np.expm1(x), x)


def lower_triangle(x):
    """Where it fails, the CPU leaves the rest unwritten."""
    return [np.tril(x)]


def rebuilt_from_qr(q, r):
    return q @ r, q.conj().mT @ q, np.tril(r, -1)


def real_transform(d, rank):
    shape = [d.n, 4, 6]
    return d(*shape), shape[-rank:], {"Tcomplex": complex_type(d)}


def inverse_real_transform(d, rank):
    return d(d.n, 4, 4), [d.n, 4, 6][-rank:], {"Treal": d.dtype.real_dtype}


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BesselI0e BesselI1e Ceil Conj Cos Cosh
    Erfc Exp Expm1 Floor Invert IsFinite IsInf IsNan LeakyRelu Log Log1p
    LogicalNot Neg PopulationCount Relu Relu6 Rint Round Rsqrt Sigmoid Sign
    Sin Sinh Softplus Softsign Sqrt Square Tan Tanh"""
BINARY = """Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor DivNoNan Equal FloorDiv FloorMod
    Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul
    MulNoNan NextAfter NotEqual RightShift SquaredDifference Sub TruncateDiv TruncateMod
    Xdivy Xlog1py Xlogy"""
GRADIENTS = """EluGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad
    SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad"""
CASTS = "uint8 int32 int64 float16 bfloat16 float32 float64 complex64"

ROWS = [
    *rows(UNARY, lambda d: (d(),)),
    *rows("Elu", lambda d: (d(),), exact=elu),
    *rows("Selu", lambda d: (d(),), exact=lambda x: elu(x, 1.6732632423543772, 1.0507009873554805)),
    *rows("Erf", lambda d: (d(),), exact=scipy.special.erf),
    *rows("Erfinv", lambda d: (d(),), exact=scipy.special.erfinv),
    *rows("Inv Reciprocal", lambda d: (d(),), exact=np.reciprocal),
    *rows("Div RealDiv", lambda d: (d(), d(11)), exact=np.divide),
    *rows("Pow", power),
    *rows(BINARY, lambda d: (d(), d(11))),
    *rows(f"{GRADIENTS} ApproximateEqual", lambda d: (d(), d())),
    *rows("Angle ComplexAbs Imag Real", lambda d: (d(), {"Tout": d.dtype.real_dtype})),
    *rows("Complex", lambda d: (d(), d(), {"Tout": complex_type(d)})),
    *[row for name in CASTS.split() for row in rows("Cast", cast_to(name))],
    *rows("Cast", cast_to("bool"), has_type=lambda dtype: not dtype.is_complex),
    *rows("ClipByValue", lambda d: (d(), d.cast(1), d.cast(3))),
    *rows("AddN", lambda d: ([d(), d(), d()],), sums=True),
    *rows("All Any Max Min Prod ArgMax ArgMin", lambda d: (d(), 1)),
    *rows("Sum Mean Cumsum", lambda d: (d(), 0), sums=True),
    *rows("Max Min ArgMax ArgMin", lambda d: (d(3, d.n, 4), -2)),
    *rows("Cumprod", lambda d: (d(), 1, {"exclusive": True, "reverse": True})),
    *rows("L2Loss", lambda d: (d(),)),
    *rows("TopKV2", lambda d: (d(), 3), is_erratic_with_nan=True),
    *rows("ApproxTopK", lambda d: (d(), {"k": 3}), is_erratic_with_nan=True),
    *rows("InTopKV2", lambda d: (d(), d.indices(11, d.n), np.int32(3))),
    *rows("Range", lambda d: (d.cast(1), d.cast(40), d.cast(0 if d.regime == "ties" else 3.3))),
    *rows("Cross", lambda d: (d(d.n, 3), d(d.n, 3)), sums=True),
    *rows("MatMul SparseMatMul", lambda d: (d(), d(11, 5)), sums=True),
    *rows("BatchMatMul", lambda d: (d(2, d.n, 3), d(2, 5, 3), {"adj_y": True}), sums=True),
    *rows("BatchMatMulV2", lambda d: (d(2, d.n, 3), d(3, 5)), sums=True),
    *rows(
        "BatchMatMulV3",
        lambda d: (d(2, d.n, 3), d(3, 5), {"Tout": tf.int32 if d.dtype.size == 1 else d.dtype}),
        sums=True,
    ),
    *rows("Einsum", lambda d: ([d(), d(5, 11)], {"equation": "ij,kj->ki"}), sums=True),
    *rows("TridiagonalMatMul", lambda d: (*d(3, 1, d.n), d()), sums=True),
    *rows(
        "Cholesky",
        lambda d: (d.matrices(is_positive=True),),
        sums=True,
        spreads=True,
        view=lower_triangle,
        large=96,
    ),
    *rows(
        "MatrixTriangularSolve",
        lambda d: (d.matrices(), d.between(1, 2, 2, d.n, 3)),
        sums=True,
        large=96,
    ),
    *rows(
        "Qr",
        lambda d: (d.matrices(),),
        sums=True,
        spreads=True,
        view=rebuilt_from_qr,
        exact=lambda x: tuple(np.linalg.qr(x)),
        large=96,
    ),
    *rows(
        "SelfAdjointEigV2",
        lambda d: (d.matrices(is_positive=True),),
        sums=True,
        view=rebuilt_from_eigh,
        large=96,
    ),
    *rows("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", lambda d: (d(d.n, 4, 6),), sums=True, spreads=True),
    *rows("RFFT", lambda d: real_transform(d, 1), sums=True, spreads=True),
    *rows("RFFT2D", lambda d: real_transform(d, 2), sums=True, spreads=True),
    *rows("RFFT3D", lambda d: real_transform(d, 3), sums=True, spreads=True),
    *rows("IRFFT", lambda d: inverse_real_transform(d, 1), sums=True, spreads=True),
    *rows("IRFFT2D", lambda d: inverse_real_transform(d, 2), sums=True, spreads=True),
    *rows("IRFFT3D", lambda d: inverse_real_transform(d, 3), sums=True, spreads=True),
]
