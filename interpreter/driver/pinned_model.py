"""A model as a fit saw it, whatever has been redefined or reset since."""

from __future__ import annotations

from ...stdlib.core.state import Place
from ...stdlib.errors import LambethError
from ...stdlib.values import Value
from ..compiler.query_compiler import Model
from ..syntax.vars import Var
from .pickle_free_codec import copy_with_contents


class Pinned:
    """Notes what each definition and atom that a model reaches holds now."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._contents = [(each, _content(each)) for each in model.reached() if _can_change(each)]

    def model(self) -> Model:
        """The model itself if nothing has changed, and otherwise a copy with the old contents."""
        changed = {id(each): old for each, old in self._contents if _content(each) is not old}
        if changed:
            old = self._model
            query, argument = copy_with_contents((old.query, old.argument), changed)
            model = Model(query, argument, old.memory)
            model.keeps, model.refits = old.keeps, old.refits
            for each in model.reached():
                if id(each) in changed:
                    raise LambethError(
                        f"{getattr(each, 'name', 'an atom')} has been redefined since "
                        f"{old.query.name} was inferred; infer it again"
                    )
            self._model, self._contents = model, Pinned(model)._contents
        return self._model


def _can_change(part: object) -> bool:
    if type(part) is Var:
        return part.bound and not part.builtin
    return type(part) is Place and not part.in_run


def _content(holder: Value) -> Value:
    return holder.value if type(holder) is Var else holder.initial
