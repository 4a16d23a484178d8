"""The list of deterministic programs that are written both in the language and in Python."""

PROGRAMS = []


def program(kind, size, source, *, linear=True):
    """Registers a Python function of n with its twin, the last form of `source`."""

    def register(function):
        name = function.__name__.replace("_", " ")
        PROGRAMS.append((kind, name, size, linear, source, function))
        return function

    return register
