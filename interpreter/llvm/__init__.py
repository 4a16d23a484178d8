"""Machine code, by way of llvmlite. There are two ways to write it, and each can call the other.

**A subset of Python**, for drivers and samplers, which therefore also run under CPython:

    @jit
    def walk(source: Source, path: Floats, drift: Callable[[float], float]) -> float:
        for step in range(1, len(path)):
            path[step] = drift(path[step - 1]) + source.normal()
        return path[len(path) - 1]

    walk(NativeSource(1), np.zeros(10), routine)    # compiled for these types, once a process
    walk.python(Source(1), np.zeros(10), routine)   # the same source, interpreted

- Values are floats, 64-bit ints, bools, flat contiguous arrays, a `NativeSource`, functions, and
  tuples and `NamedTuple`s of these. Types come from the arguments; a name that is given both ints
  and floats holds floats.
- Statements are assignment, `if`, `while`, `for` over a `range`, an array or a tuple, `break`,
  `continue` and `return`. An `assert` is checked under CPython only.
- `a[i]` is unchecked and counts from the front. `a[i:j]` is a view, and assigning a number or an
  array to one fills or copies. Nothing allocates: pass scratch arrays in.
- Calls go to functions and methods in the subset,
  `stdlib.numeric`, `abs`, `min`, `max`, `len`, `int`,
  `float`, `bool`, `source.uniform()`, `source.normal()`, and `Routine`s. Globals are constants.
- Dividing by zero gives an infinity or NaN where CPython would raise.

**A `Builder`**, for code generated from a model. Its `Value`s overload Python's operators, and are
scalars or vectors of `LANES` numbers; a scalar that meets a vector is broadcast.

    module = Module()
    code = module.function("total", (FLOATS,), float)
    (xs,) = code.parameters
    total = code.variable(code.constant(0.0).broadcast(width))
    with code.loop(0, xs.length, width) as start:
        mask = code.lanes(width) + start < xs.length
        term = call(code, numeric.exp, xs.load(start, width, mask))
        total.set(total.get() + code.select(mask, term, 0.0))
    code.returns(total.get().sum())
    routine = module.compile()["total"]

A `Routine` is called from Python, or passed to a driver, which reaches it through a pointer and so
is not compiled again for each model. Routines do not pickle. Ctrl-C waits for a call to return.

`emitter` drives a `Builder` from the graph's nodes, arranged in the loops and writes of `steps`.
"""

from .arrays_and_types import BOOLS, FLOATS, INTS, SOURCE, Array, Bools, Floats, Ints, Variable
from .builder import Builder, LLVMModule
from .machine_code import LANES, Routine
from .python_subset import Jitted, call, jit
from .random import NativeSource
from .registers import Value

__all__ = [
    "BOOLS",
    "FLOATS",
    "INTS",
    "LANES",
    "SOURCE",
    "Array",
    "Bools",
    "Builder",
    "Floats",
    "Ints",
    "Jitted",
    "LLVMModule",
    "NativeSource",
    "Routine",
    "Value",
    "Variable",
    "call",
    "jit",
]
