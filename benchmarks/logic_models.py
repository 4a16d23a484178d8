"""Reachability and smokers, each written in Lambeth and in ProbLog from one description."""

import random


def grid(size, diagonal=False):
    """Whether the far corner can be reached from the near one, by steps right and down."""
    steps = [(1, 0), (0, 1), *[(1, 1)] * diagonal]
    links = [
        (f"n{x}_{y}", f"n{x + dx}_{y + dy}")
        for x in range(size)
        for y in range(size)
        for dx, dy in steps
        if max(x + dx, y + dy) < size
    ]
    return reachability(links, "n0_0", f"n{size - 1}_{size - 1}")


def two_way_grid(size):
    """The same grid with a link of its own in each direction, so that it has cycles."""
    links = [
        (f"n{x}_{y}", f"n{x + dx}_{y + dy}")
        for x in range(size)
        for y in range(size)
        for dx, dy in [(1, 0), (0, 1), (-1, 0), (0, -1)]
        if min(x + dx, y + dy) >= 0 and max(x + dx, y + dy) < size
    ]
    return reachability(links, "n0_0", f"n{size - 1}_{size - 1}")


def neighbour_map(links):
    ends = {}
    for one, other in links:
        ends.setdefault(one, []).append(f":{other}")
    return "{" + " ".join(f":{one} [{' '.join(others)}]" for one, others in ends.items()) + "}"


def reachability(links, start, goal):
    lambeth = f"""
        (def neighbours {neighbour_map(links)})
        (def edge (mem (fn [a b] (sample (flip 0.6)))))
        (def path (tabled (fn path [a b]
          (some (fn [c] (and (edge a c) (or (= c b) (path c b)))) (neighbours a)))))
        (defquery model [] [(path :{start} :{goal})])"""
    facts = "".join(f"0.6::edge({one},{other}).\n" for one, other in links)
    rules = "path(A,B) :- edge(A,B).\npath(A,B) :- edge(A,C), C \\= B, path(C,B).\n"
    return lambeth, f"{facts}{rules}query(path({start},{goal})).\n", [f"path({start},{goal})"]


def smokers(size, seed=1):
    """Each newcomer befriends two earlier people. One is seen to smoke, and one has no asthma."""
    generator, people = random.Random(seed), [f"p{each}" for each in range(size)]
    pairs = [
        (a, b) for at, a in enumerate(people) for b in generator.sample(people[:at], min(at, 2))
    ]
    links = pairs + [(b, a) for a, b in pairs]
    lambeth = f"""
        (def friends {neighbour_map(links)})
        (def stress (mem (fn [x] (sample (flip 0.3)))))
        (def influences (mem (fn [y x] (sample (flip 0.2)))))
        (def smokes (tabled (fn smokes [x]
          (or (stress x) (some (fn [y] (and (influences y x) (smokes y))) (friends x))))))
        (def asthma (mem (fn [x] (and (smokes x) (sample (flip 0.4))))))
        (defquery model []
          (condition (smokes :p1))
          (condition (not (asthma :p2)))
          (mapv smokes [{" ".join(f":{each}" for each in people)}]))"""
    problog = "".join(f"person({each}).\n" for each in people)
    problog += "".join(f"friend({one},{other}).\n" for one, other in links)
    problog += """
        0.3::stress(X) :- person(X).
        0.2::influences(Y,X) :- friend(X,Y).
        smokes(X) :- stress(X).
        smokes(X) :- influences(Y,X), smokes(Y).
        0.4::asthma(X) :- smokes(X).
        evidence(smokes(p1), true).
        evidence(asthma(p2), false).
        query(smokes(X)) :- person(X).
    """
    return lambeth, problog, [f"smokes({each})" for each in people]
