"""A graph's factors as machine code, for the samplers in `mcmc` and `particles`.

`lowering` turns factors into loops and draws, and `recorder` keeps results in columns. For Markov
chains, `markov_blankets` finds what each choice touches and `rescoring` compiles a move. For
particles, `segments` cuts a run where it may be resampled and `segment_code` compiles each part.
"""
