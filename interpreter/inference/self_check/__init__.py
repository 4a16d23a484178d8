"""How an approximation checks its answer against the true density, for a small model.

`true_density` weighs many points at once, in NumPy, since compiling would take longer than most
approximations do. `mode_search` looks for mass away from the approximation, `reweighting` draws
importance samples around all that was found, and `comparison` sets their moments beside the answer.
"""
