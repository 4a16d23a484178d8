"""Programmable inference in the language. The algorithms are imported by the first call."""

from __future__ import annotations

from ...stdlib.core.collections import get
from ...stdlib.errors import LambethError
from ...stdlib.keyword_options import read_options, whole
from ...stdlib.registry import Library
from ...stdlib.values import Collection, Keyword, Value, brief, realize
from ...stdlib.values.interfaces import InferenceResult
from ..runtime.functions import Query
from ..runtime.python_values import Foreign
from .posteriors import as_posterior

define = Library("lambeth.core", cheap=False)


@define("site-kernel")
def site_kernel(*options: Value) -> Value:
    """`(site-kernel :only names :proposal f)` is an MH move on one choice, for `:algorithm :mh`.

    A choice is named by its id or by `let`. `f` takes its value and gives the distribution of the
    next. With neither option it is the step of `:rmh`.
    """
    from ..inference.mcmc.kernels import SiteKernel

    given = read_options(options, ("only", "proposal"))
    only, proposal = given.get("only"), given.get("proposal")
    if not (proposal is None or callable(proposal)):
        raise LambethError(f"a proposal is a function of a choice's value, not {brief(proposal)}")
    return SiteKernel(None if only is None else as_names(only), proposal)


def as_names(names: Value) -> frozenset[Value]:
    from ..inference.core.initial_values import as_name

    return frozenset(map(as_name, realize(names) if isinstance(names, Collection) else (names,)))


@define("block-kernel")
def block_kernel(names: Value) -> Value:
    """A kernel that draws all the choices named from their priors, and accepts or rejects all."""
    from ..inference.mcmc.joint_kernels import BlockKernel

    return BlockKernel(as_names(names))


@define("proposal-kernel")
def proposal_kernel(proposal: Value) -> Value:
    """A kernel whose proposal is a query of a run's choices. The proposal's choices replace the
    run's of the same addresses."""
    from ..inference.mcmc.joint_kernels import ProposalKernel

    return ProposalKernel(_as_proposal(proposal))


@define("involutive-kernel")
def involutive_kernel(proposal: Value, involution: Value) -> Value:
    """A kernel that runs a proposal, and applies `(involution choices proposed)`, which gives
    `[changes proposed-back]`. Its Jacobian is worked out, and each step checks that it is its own
    inverse."""
    from ..inference.mcmc.joint_kernels import InvolutiveKernel

    if isinstance(involution, Query | Collection) or not callable(involution):
        raise LambethError(f"an involution is a function, not {brief(involution)}")
    return InvolutiveKernel(_as_proposal(proposal), involution)


def _as_proposal(proposal: Value) -> Value:
    if not isinstance(proposal, Query | Foreign):
        raise LambethError(f"a proposal is a query of a run's choices, not {brief(proposal)}")
    return proposal


@define("cycle-kernels")
def cycle_kernels(first: Value, *more: Value) -> Value:
    """A kernel that applies each of some kernels in turn."""
    from ..inference.mcmc.kernels import Cycle, as_kernel

    return Cycle(tuple(map(as_kernel, (first, *more))))


@define("repeat-kernel")
def repeat_kernel(times: Value, kernel: Value) -> Value:
    """A kernel that applies another so many times."""
    from ..inference.mcmc.kernels import Cycle, as_kernel

    return Cycle((as_kernel(kernel),), whole(times, "the number of times", 1, 1_000_000))


@define("mix-kernels")
def mix_kernels(weights: Value, kernels: Value) -> Value:
    """A kernel that applies one of some kernels, drawn in proportion to their weights."""
    from ...stdlib.distributions.categorical import Discrete
    from ..inference.mcmc.kernels import Mix, as_kernel

    index, members = Discrete(weights), tuple(map(as_kernel, realize(kernels)))
    if len(index.weights) != len(members):
        raise LambethError(f"there are {len(members)} kernels but {len(index.weights)} weights")
    return Mix(members, index)


@Library("anglican.bbvb", cheap=False)("get-variational")
def get_variational(sample: Value) -> Value:
    """What `:bbvb` had learned by one of its samples, or by the end of its posterior, as
    `{id {[occurrence family] distribution}}`."""
    if isinstance(sample, InferenceResult):
        predicts = (as_posterior(sample).draws.predicts or [None])[-1]
    else:
        predicts = get(sample, Keyword("predicts"))
    learned = get(getattr(predicts, "meta", None), Keyword("variational"))
    if learned is None:
        raise LambethError(f"{brief(sample)} is not a sample or a posterior from :bbvb")
    return learned
