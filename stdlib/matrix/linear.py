"""Linear algebra. As in core.matrix, what does not exist, such as a singular inverse, is nil."""

from __future__ import annotations

import math

import numpy as np

from ..values import Keyword, Map, Value, realize
from .arrays import Array, Operations, floats, frozen, operation

linear = Operations("clojure.core.matrix.linear")


def square_matrix(m: Value) -> Array:
    array = floats(m)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError
    return array


def cholesky_factor(array: Array) -> Array | None:
    """The lower triangular factor of a matrix that is symmetric and positive definite."""
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        return None
    try:
        factor = np.linalg.cholesky(array)
    except np.linalg.LinAlgError:
        return None
    # On a small matrix, NumPy's own tests of all its elements would cost more than the factor.
    if not math.isfinite(sum(factor.diagonal().tolist())):
        return None
    if array.tobytes() == array.tobytes("F"):
        return factor
    # Rounding leaves a computed covariance a little short of symmetric.
    scales = np.sqrt(array.diagonal())
    return factor if (abs(array - array.T) <= 1e-6 * scales * scales[:, None]).all() else None


def _factors(options: Value, parts: dict[str, Array]) -> Map:
    wanted = None if options is None else options.lookup(Keyword("return"))
    keys = map(Keyword, parts) if wanted is None else realize(wanted)
    return Map({key: frozen(parts[key.text]) for key in keys if key.text in parts})


@operation("det")
def determinant(m: Value) -> Value:
    """The determinant."""
    array = square_matrix(m)
    if len(array) == 2:
        # NumPy goes through logarithms, and misses even (det [[1 2] [3 4]]).
        return array[0, 0] * array[1, 1] - array[0, 1] * array[1, 0]
    return np.linalg.det(array)


@operation("trace")
def trace(m: Value) -> Value:
    """The sum of the diagonal."""
    return square_matrix(m).trace()


@operation("inverse")
def inverse(m: Value) -> Value:
    """The inverse of a matrix, or nil if it is singular."""
    try:
        return np.linalg.inv(square_matrix(m))
    except np.linalg.LinAlgError:
        return None


@linear("solve")
def solve(a: Value, b: Value = None) -> Value:
    """The x for which (mmul a x) is b, or nil if a is singular. Without b, the inverse of a."""
    try:
        return inverse(a) if b is None else np.linalg.solve(square_matrix(a), floats(b))
    except np.linalg.LinAlgError:
        return None


@linear("least-squares")
def least_squares(a: Value, b: Value) -> Value:
    """The x that brings (mmul a x) nearest to b."""
    return np.linalg.lstsq(floats(a), floats(b))[0]


@linear("norm")
def norm(m: Value, p: Value = 2) -> Value:
    """The p-norm of all the elements. p may be ##Inf."""
    return np.linalg.norm(floats(m).ravel(), float(p))


@linear("rank")
def rank(m: Value) -> Value:
    """The number of independent rows."""
    return np.linalg.matrix_rank(floats(m))


@linear("cholesky")
def cholesky(m: Value, options: Value = None) -> Value:
    """{:L :L*}, triangular with product m, or nil if m is not symmetric and positive definite."""
    factor = cholesky_factor(square_matrix(m))
    return None if factor is None else _factors(options, {"L": factor, "L*": factor.T})


@linear("qr")
def qr(m: Value, options: Value = None) -> Value:
    """{:Q :R}, orthogonal and upper triangular with product m. Takes {:compact true}."""
    compact = options is not None and options.lookup(Keyword("compact"))
    q, r = np.linalg.qr(floats(m), "reduced" if compact else "complete")
    return _factors(options, {"Q": q, "R": r})


@linear("lu")
def lu(m: Value, options: Value = None) -> Value:
    """{:P :L :U}, a permutation and two triangular matrices with product m."""
    import scipy.linalg

    return _factors(options, dict(zip("PLU", scipy.linalg.lu(floats(m)), strict=True)))


@linear("svd")
def svd(m: Value, options: Value = None) -> Value:
    """{:U :S :V*}, where :S is the vector of singular values, largest first. As in the other
    decompositions, {:return [:S]} asks for some parts only."""
    u, s, v = np.linalg.svd(floats(m), full_matrices=False)
    return _factors(options, {"U": u, "S": s, "V*": v})


@linear("eigen")
def eigen(m: Value, options: Value = None) -> Value:
    """{:Q :rA :iA :A}: eigenvectors as columns, the eigenvalues' real and imaginary parts, and the
    real parts as a diagonal matrix. :Q and :A are left out when an eigenvalue is complex."""
    array = square_matrix(m)
    values, vectors = np.linalg.eigh(array) if (array == array.T).all() else np.linalg.eig(array)
    parts = {"rA": values.real, "iA": values.imag}
    if not values.imag.any():
        parts |= {"Q": vectors.real, "A": np.diag(values.real)}
    return _factors(options, parts)
