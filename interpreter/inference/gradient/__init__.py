"""The log density and its gradient, for `nuts`, `advi` and `mode`.

`log_joint` puts the factors in terms of unconstrained parameters, `marginalisation` sums out
discrete choices, `loop_fusion` arranges the rest, and `target` compiles it with its `reverse_mode`.
"""
