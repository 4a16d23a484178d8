"""Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).

A ladder of chains targets the prior times rising powers of the likelihood. Runs that are drawn
afresh at the bottom climb to the posterior by swaps, so separate modes get their right weights.
Some places hold no mass until the power is high, such as a rare branch. Every rung therefore also
takes leaps: one choice jumps far, and those that depend on it may be drawn again.
"""
