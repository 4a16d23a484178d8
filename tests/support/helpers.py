"""What many tests need."""

import pytest

import lambeth
from lambeth.stdlib.errors import Document
from lambeth.stdlib.values import show


def printed(text, lisp=None):
    """The last form's value, as the language prints it."""
    evaluator = (lisp or lambeth.Interpreter(seed=1)).evaluator
    with evaluator.active():
        return show(evaluator.evaluate_text(Document("<test>", text)))


def fault(text, lisp=None):
    with pytest.raises(lambeth.LambethError) as caught:
        printed(text, lisp)
    return caught.value


def inferred(body, definitions="", **options):
    """The posterior of a query with this body."""
    lisp = lambeth.Interpreter(seed=1)
    lisp.eval(f"{definitions} (defquery model [] {body})")
    return lisp.infer("model", **options)
