"""A simulator's draws as one choice: standard noise, and a generator that turns it into draws."""
