"""The operations of `MatrixStep`s and their derivatives, as calls of SciPy's LAPACK and BLAS.

Matrices are square and lie row by row, so Fortran sees each transposed, and a lower triangle as an
upper one. An operation takes its result and then its operands. An adjoint takes the slopes of one
operand, to which it adds, then the result's slopes, which it may spoil, and then the same.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

from ...stdlib.distributions.base import scipy_module
from ...stdlib.numeric import LOG_SQRT_2PI, NAN
from .arrays_and_types import FLOATS, Array, ArrayType
from .builder import Builder
from .registers import Value

_INTEGERS, _LETTERS = ArrayType(int, "i32", 4), ArrayType(int, "i8", 1)


@cache
def _address(name: str) -> int:
    tables = (scipy_module(f"linalg.cython_{each}").__pyx_capi__ for each in ("blas", "lapack"))
    capsule = next(table[name] for table in tables if name in table)
    text, anything = ctypes.c_char_p, ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(text, anything)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, anything, text)
    return int(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


class Lapack:
    """Writes operations on matrices of one `size`. `room` gives working space of some length."""

    def __init__(self, code: Builder, size: int, room: Callable[[int], Array]) -> None:
        self.code, self.size, self.room = code, size, room
        self.status = code.scratch(_INTEGERS, 1)

    def run(self, operation: str, *arrays: Array) -> None:
        getattr(self, operation.replace("-", "_"))(*arrays)

    def _call(self, name: str, *arguments: Array | Value | str | float) -> None:
        """Fortran takes everything by its address. Each letter of a string is an argument."""
        pointers = []
        for argument in arguments:
            for each in argument if isinstance(argument, str) else [argument]:
                if not isinstance(each, Array):
                    kind = {str: _LETTERS, int: _INTEGERS}.get(type(each), FLOATS)
                    cell = self.code.scratch(kind, 1)
                    cell[0] = ord(each) if isinstance(each, str) else each
                    each = cell
                pointers.append(str(each.pointer))
        self.code.do(f"call void inttoptr (i64 {_address(name)} to ptr)({', '.join(pointers)})")

    def _copy(self, target: Array, source: Array) -> None:
        target.view(0, self.size**2).copy_from(source)

    def _add(self, target: Array, factor: float, source: Array) -> None:
        self._call("daxpy", self.size**2, factor, source, 1, target, 1)

    def _triangular(self, name: str, options: str, triangle: Array, target: Array) -> None:
        n = self.size
        self._call(name, options, n, n, 1.0, triangle, n, target, n)

    def _product(
        self, options: str, factor: float, left: Array, right: Array, kept: float, target: Array
    ) -> None:
        n = self.size
        self._call("dgemm", options, n, n, n, factor, left, n, right, n, kept, target, n)

    def _keep_lower(self, matrix: Array) -> None:
        with self.code.loop(0, self.size) as row, self.code.loop(row + 1, self.size) as column:
            matrix[row * self.size + column] = 0.0

    def _spoil_on_failure(self, matrix: Array) -> None:
        with self.code.when(self.status[0].differs(0)), self.code.loop(0, self.size**2) as at:
            matrix[at] = NAN

    def _factorise(self, lower: Array, matrix: Array) -> None:
        self._copy(lower, matrix)
        self._call("dpotrf", "U", self.size, lower, self.size, self.status)
        self._spoil_on_failure(lower)

    def cholesky(self, lower: Array, matrix: Array) -> None:
        self._factorise(lower, matrix)
        self._keep_lower(lower)

    def cholesky_adjoint_0(self, target: Array, slopes: Array, lower: Array, _: Array) -> None:
        """After Murray, "Differentiation of the Cholesky decomposition", 2016."""
        self._triangular("dtrmm", "RUTN", lower, slopes)
        self._keep_lower(slopes)
        self._call("dscal", self.size, 0.5, slopes, self.size + 1)
        self._triangular("dtrsm", "LUNN", lower, slopes)
        self._triangular("dtrsm", "RUTN", lower, slopes)
        self._add(target, 1.0, slopes)

    def lower_inverse(self, inverse: Array, lower: Array) -> None:
        self._copy(inverse, lower)
        self._call("dtrtri", "UN", self.size, inverse, self.size, self.status)
        self._spoil_on_failure(inverse)

    def lower_inverse_adjoint_0(
        self, target: Array, slopes: Array, inverse: Array, _: Array
    ) -> None:
        self._triangular("dtrmm", "LUTN", inverse, slopes)
        self._triangular("dtrmm", "RUTN", inverse, slopes)
        self._add(target, -1.0, slopes)

    def gram(self, product: Array, matrix: Array) -> None:
        self._product("TN", 1.0, matrix, matrix, 0.0, product)

    def gram_adjoint_0(self, target: Array, slopes: Array, _: Array, matrix: Array) -> None:
        self._product("NN", 1.0, matrix, slopes, 1.0, target)
        self._product("NT", 1.0, matrix, slopes, 1.0, target)

    def _eliminate(self, factors: Array, matrix: Array) -> Array:
        """Put the LU factors in place, and give the pivots."""
        n, room = self.size, self.room(self.size)
        pivots = Array(_INTEGERS, room.pointer, room.length)
        self._copy(factors, matrix)
        self._call("dgetrf", n, n, factors, n, pivots, self.status)
        return pivots

    def inverse(self, inverse: Array, matrix: Array) -> None:
        n, pivots = self.size, self._eliminate(inverse, matrix)
        self._call("dgetri", n, inverse, n, pivots, self.room(n * n), n * n, self.status)
        self._spoil_on_failure(inverse)

    def inverse_adjoint_0(self, target: Array, slopes: Array, inverse: Array, _: Array) -> None:
        half = self.room(self.size**2)
        self._product("TN", 1.0, inverse, slopes, 0.0, half)
        self._product("NT", -1.0, half, inverse, 1.0, target)

    def determinant(self, result: Array, matrix: Array) -> None:
        factors = self.room(self.size**2)
        pivots = self._eliminate(factors, matrix)
        result[0] = 1.0
        with self.code.loop(0, self.size) as at:
            sign = self.code.select(pivots[at].equals(at + 1), 1.0, -1.0)
            result[0] *= sign * factors[at * (self.size + 1)]

    def determinant_adjoint_0(
        self, target: Array, slope: Array, result: Array, matrix: Array
    ) -> None:
        n, inverse = self.size, self.room(self.size**2)
        self.inverse(inverse, matrix)
        with self.code.loop(0, n) as row, self.code.loop(0, n) as column:
            target[row * n + column] += slope[0] * result[0] * inverse[column * n + row]

    def normal_density(self, result: Array, covariance: Array, residual: Array) -> None:
        """The result is the log density, then the covariance's inverse times the residual, and then
        the factor. The slopes have a closed form, at a third of the work of `cholesky`'s."""
        n, solution, lower = self.size, result.view(1, self.size), result.view(1 + self.size)
        self._factorise(lower, covariance)
        solution.copy_from(residual)
        self._call("dtrsv", "UTN", n, lower, n, solution, 1)
        result[0] = -n * LOG_SQRT_2PI
        with self.code.loop(0, n) as at:
            log_root = self.code.intrinsic("log", lower[at * (n + 1)])
            result[0] -= log_root + 0.5 * solution[at] * solution[at]
        self._call("dtrsv", "UNN", n, lower, n, solution, 1)

    def normal_density_adjoint_0(
        self, target: Array, slope: Array, result: Array, *_: Array
    ) -> None:
        n, solution, inverse = self.size, result.view(1), result.view(1 + self.size)
        self._call("dpotri", "U", n, inverse, n, self.status)
        self._call("dsyr", "U", n, -1.0, solution, 1, inverse, n)
        self._call("dscal", n, 0.5, inverse, n + 1)
        with self.code.loop(0, n) as row:
            below = inverse.view(row * n), target.view(row * n)
            self._call("daxpy", self._integer(row + 1), -slope[0], below[0], 1, below[1], 1)

    def normal_density_adjoint_1(
        self, target: Array, slope: Array, result: Array, *_: Array
    ) -> None:
        self._call("daxpy", self.size, -slope[0], result.view(1), 1, target, 1)

    def _integer(self, value: Value) -> Array:
        cell = self.code.scratch(_INTEGERS, 1)
        cell[0] = value
        return cell

    @classmethod
    def adjoint(cls, operation: str, operand: int) -> str | None:
        """The operation that passes slopes on to an operand, if any pass to it."""
        name = f"{operation}-adjoint-{operand}"
        return name if hasattr(cls, name.replace("-", "_")) else None
