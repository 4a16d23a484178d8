"""Simulated games, reviews and points, for the message-passing programs."""

import numpy as np


def games(skills, count, seed=0, names=None):
    """A table for programs/trueskill.clj, between players drawn at random."""
    generator = np.random.default_rng(seed)
    names = np.array(names or [f"player-{at}" for at in range(len(skills))])
    white = generator.integers(len(skills), size=count)
    black = (white + generator.integers(1, len(skills), size=count)) % len(skills)
    lead = generator.normal(skills[white], 4) - generator.normal(skills[black], 4)
    result = np.select([lead > 0.75, lead < -0.75], ["white", "black"], "draw")
    return {
        "white": names[white].tolist(),
        "black": names[black].tolist(),
        "result": result.tolist(),
    }


def reviews(papers, reviewers, seed=0):
    """A table for programs/reviewers.clj with three reviews a paper, and the true qualities."""
    generator = np.random.default_rng(seed)
    quality = generator.normal(3.5, 1, papers)
    accuracy = generator.gamma(10, 0.1, (reviewers, 1))
    thresholds = generator.normal(np.arange(1.5, 6), accuracy**-0.5)
    paper = np.repeat(np.arange(papers), 3)
    reviewer = np.concatenate([generator.choice(reviewers, 3, replace=False) for _ in quality])
    expertise = generator.integers(3, size=len(paper))
    score = generator.normal(quality[paper], np.array([0.8, 1.2, 1.6])[expertise] ** -0.5)
    # A reviewer's thresholds are drawn independently, and the model needs them in order.
    rating = 1 + (score[:, None] > np.sort(thresholds)[reviewer]).sum(1)
    table = {"paper": paper, "reviewer": reviewer, "expertise": expertise, "rating": rating}
    return {name: column.tolist() for name, column in table.items()}, quality


def points(count, seed=0):
    """For programs/gaussian-mixture.clj: three in five are around [2 3], and the rest [7 5]."""
    generator = np.random.default_rng(seed)
    centres = np.where(generator.random((count, 1)) < 0.6, [2, 3], [7, 5])
    return generator.normal(centres).round(2).tolist()
