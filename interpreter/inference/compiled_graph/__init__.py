"""Samplers that run a graph as machine code, and mean what their namesakes on traces mean.

`lowering` turns statements into the native emitter's steps, `records` keeps draws in columns, and
`faults` says why a run failed.

Markov chains: `blankets` finds what each choice touches, `kernel` compiles a graph's part of a
move, `moves` and `conditionals` are the drivers, and `chains` has the jobs.

Particles: `pieces` cuts a graph where it may be resampled, `sweeps` compiles the pieces across
particles, `population` keeps the live values, `running` makes those fewer, and `smc` has the jobs.
"""
