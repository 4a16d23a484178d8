"""Open-ended programs as machine code: the second back end of the block IR.

    tree ─ lowering ─ blocks ─ regions ─ emitter ─ program        runtime/, in the typed subset
                                                      └─ machine ─ Python, for all the rest

**Values** are 64-bit words (`words.py`): numbers, keywords and booleans in the word itself, and
anything else as the address of an immutable record. A value with no record of its own, such as a
string, a matrix or a lazy sequence, is an OBJECT that stands for a Python object.

**Memory** is a bump arena (`arenas.py`). Nothing moves during a run. If room runs out, the driver
is left, what its `roots` reach is copied, and it is called again from its last `checkpoint`.

**A driver** is a function of the typed subset whose first parameter is the machine's address.
`Machine.call` compiles and runs it. `runtime/calls.py` gives it `start` and `resume`, which return
a pause, a record that can be resumed any number of times:

    at(pause)[CODE]                 0 if the run has ended, and otherwise the same for one form
    floats_at(pause)[LOG_WEIGHT]    what was observed since the last pause; -inf ends the run
    at(pause)[WAITING]              the caller's frame, with its own CODE and CALLER, or the RESULT
    at(pause)[ADDRESS]              in mode SAMPLES: a hash of the choice's id and `mem` arguments
    at(pause)[DISTRIBUTION]         in mode SAMPLES: for `draw`, `score` and its FAMILY
    at(pause)[HISTORY], LOG_JOINT   in the modes that draw: (value, earlier) nodes, and their score

So a run is replayed by resuming each pause with the value that it had.
`inference/native/trace.py` keeps those in arrays.

**To add a native primitive**, write its usual case in a file of `runtime/`, and leave the rest,
with all its errors, to the Python function:

    @native(collections.last)
    @routine
    def last(machine: int, x: Word) -> Word:
        if kind_of(x) == VECTOR and at(x)[COUNT] > 0:
            return indexed_item(machine, x, at(x)[COUNT] - 1)
        return in_python(machine, collections.last, x)

A parameter or result is a `Word`, a `float` or a `bool`, and the compiler converts. Without
`@routine` the function is copied into its callers. Nothing checks an address, so test a word's
kind and an index's range before reading. A `real` primitive and a `Scalar` family need nothing.

**Faults** are raised by the same Python functions as on the trace engine, and positioned by the
frames. What cannot be done here raises `NotNative`, and by default
inference starts again on traces.
"""
