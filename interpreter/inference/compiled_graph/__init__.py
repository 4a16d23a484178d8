"""A graph's factors as machine code, for the samplers in `mcmc` and `particles`.

`lowering` turns factors into loops and draws, and `result_rows` keeps the results. For Markov
chains, `markov_blankets` finds what each choice touches and `rescoring` compiles a move. For
particles, `smc_segments` cuts a run where it may be resampled and `smc_segment_code` compiles each
part.
"""
