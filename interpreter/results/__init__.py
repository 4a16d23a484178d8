"""What algorithms produce: draws, or marginals in closed form."""
