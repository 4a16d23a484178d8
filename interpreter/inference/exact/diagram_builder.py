"""Building a diagram, one layer at a time.

A layer does all that is still to do with one variable: it takes the tables that hold it, branches
on whatever else is needed, and merges the rows that no later work can tell apart. The next variable
is always the one whose layer looks smallest, given the tables as they have turned out. This is
bucket elimination (Dechter, 1999) on sparse tables, whose trace is an AND/OR decision diagram.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from math import fsum, inf, prod
from operator import attrgetter

import numpy as np

from ....stdlib.errors import Position, Unsupported
from ...graph.nodes import Constant, Node
from ...syntax.core_tree import Site
from .budget import DiagramBudget, TooLarge
from .counting_problem import Record, WeightTerm
from .diagram import Diagram, Layer
from .diagram_variables import DiagramVariables, Scope
from .layer_tables import EdgeTable

_BUSY = 64
"""A variable with more to do than this is left until later, without working out its cost."""
_COLUMNS_AN_EDGE = 2
_LEAST_BREADTH = 6
"""While its layer is being built an edge is a whole row, and counts for three or more."""


class Impossible(Exception):
    """No run has any weight."""

    def __init__(self, site: Site | None) -> None:
        self.site = site if site and site.kind != "sample" else None


class TooWide(TooLarge):
    """A layer outgrew a limit that was set for this one attempt."""


@dataclass(eq=False)
class LayerTask:
    """One thing to do with some variables: weigh by terms, define a variable, or record."""

    inputs: Sequence[Node]
    terms: Sequence[WeightTerm] = ()
    defines: Node | None = None
    record: Record | None = None

    @property
    def variables(self) -> Sequence[Node]:
        return self.inputs if self.defines is None else [*self.inputs, self.defines]


def _in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=attrgetter("serial"))


class Compilation:
    """One build of a diagram. Terms that turn out NaN go in `doubtful`, and weigh zero."""

    def __init__(
        self,
        variables: DiagramVariables,
        budget: DiagramBudget,
        doubtful: set[WeightTerm],
        widest: float = inf,
    ) -> None:
        self.variables = variables
        self.domains = variables.domains
        self.budget = budget
        self.doubtful = doubtful
        self.widest = widest
        self.diagram = Diagram()
        # Dicts serve as ordered sets, so that a program always gives the same diagram.
        self.tasks: dict[Node, dict[LayerTask, None]] = defaultdict(dict)
        self.tables: dict[Node, dict[EdgeTable, None]] = defaultdict(dict)
        self.undefined: dict[Node, LayerTask] = {}
        self.layer_of: dict[EdgeTable, int] = {}
        self.by_scope: dict[Scope, EdgeTable] = {}
        self.queue: list[tuple[float, int, Node]] = []
        self.expected: dict[Node, float] = {}
        self.scales: list[float] = []
        self.last: Site | None = None

    @property
    def position(self) -> Position | None:
        return self.last.position if self.last else None

    def run(self, terms: Iterable[WeightTerm], records: Iterable[Record], among: Scope) -> Diagram:
        """`among` has all the variables that the terms and records depend on."""
        behind, definitions = self.variables.behind, self.variables.definitions
        alike: dict[Scope, list[WeightTerm]] = defaultdict(list)
        for term in terms:
            alike[behind((term.log, term.hits))].append(term)
        for node in _in_order(among & definitions.keys()):
            self.undefined[node] = LayerTask(_in_order(definitions[node]), defines=node)
        tasks = [LayerTask(_in_order(scope), terms=each) for scope, each in alike.items()]
        tasks += (LayerTask(_in_order(behind(record)), record=record) for record in records)
        tasks += self.undefined.values()
        for task in tasks:
            for variable in task.variables:
                self.tasks[variable][task] = None
        if constants := [task for task in tasks if not task.inputs]:
            self.layer([], constants)
        self.reconsider(list(self.tasks))
        while self.queue:
            expected, _, variable = heappop(self.queue)
            done = not self.tasks[variable] and not self.tables[variable]
            if done or expected != self.expected[variable]:
                continue
            if self.cost(variable) > expected:
                self.reconsider([variable])
            else:
                self.layer(*self.bucket(variable, inf))
        self.diagram.log_count = fsum(self.scales)
        return self.diagram

    def reconsider(self, variables: Iterable[Node]) -> None:
        for variable in variables:
            cost = self.expected[variable] = self.cost(variable)
            heappush(self.queue, (cost, variable.serial, variable))

    def bucket(self, variable: Node, most: float) -> tuple[list[EdgeTable], list[LayerTask]]:
        """The tables and tasks that have a variable, and those that give what they need."""
        tables, tasks = dict(self.tables[variable]), list(self.tasks[variable])
        included = set(tasks)
        for task in tasks:
            if len(tasks) > most:
                break
            for needed in task.inputs:
                if needed in self.domains:
                    continue
                if needed not in self.undefined:
                    tables |= self.tables[needed]
                elif self.undefined[needed] not in included:
                    tasks.append(self.undefined[needed])
                    included.add(self.undefined[needed])
        return list(tables), tasks

    def cost(self, variable: Node) -> float:
        """About how many edges its layer would have."""
        load = len(self.tasks[variable]) + len(self.tables[variable])
        tables, tasks = self.bucket(variable, _BUSY) if load <= _BUSY else ([], [])
        if max(load, len(tasks)) > _BUSY:
            return 1e100 * max(load, _BUSY)
        edges, present = 1.0, set()
        for table in tables:
            edges *= len(table)
            for each in table.columns:
                if each in present:
                    edges /= len(self.domains[each])
                present.add(each)
        present.update(task.defines for task in tasks if task.defines is not None)
        for task in tasks:
            for each in task.inputs:
                if each not in present:
                    edges *= len(self.domains[each])
                    present.add(each)
        return edges

    def layer(self, tables: list[EdgeTable], tasks: list[LayerTask]) -> None:
        self.budget.check_time()
        for task in tasks:
            self.claim(task)
        for table in tables:
            self.take(table)
        table = self.worked(tables, tasks)
        recorded = {
            task.record: table.evaluated(task.record, task.inputs)
            for task in tasks
            if task.record is not None
        }
        self.allow(len(table), table.breadth + sum(map(len, recorded)))
        kept = [each for each in table.columns if self.tasks[each] or self.tables[each]]
        merged, targets, shares = table.merged(kept)
        self.scales.append(scale := float(merged.logs.max()))
        merged.logs -= scale
        sources = {layer: nodes.astype(np.int32) for layer, nodes in table.sources.items()}
        diagram = self.diagram
        diagram.layers.append(
            Layer(len(merged), targets.astype(np.int32), shares, sources, recorded)
        )
        diagram.edges += len(table)
        diagram.widest = max(diagram.widest, len(table))
        if kept:
            self.offer(merged)
        elif merged.hits is not None:
            diagram.hits += int(merged.hits[0])

    def claim(self, task: LayerTask) -> None:
        for variable in task.variables:
            del self.tasks[variable][task]
        if task.defines is not None:
            del self.undefined[task.defines]

    def offer(self, table: EdgeTable) -> None:
        """Make the last layer's nodes available to later layers."""
        self.layer_of[table] = len(self.diagram.layers) - 1
        changed = dict.fromkeys(table.columns)
        for variable in table.columns:
            self.tables[variable][table] = None
            if variable not in self.domains and len(self.tasks[variable]) <= _BUSY:
                for task in self.tasks[variable]:
                    changed |= dict.fromkeys(task.variables)
        twin = self.by_scope.setdefault(Scope(table.columns), table)
        if twin is table:
            self.reconsider(changed)
        else:
            self.layer([twin, table], [])

    def take(self, table: EdgeTable) -> None:
        table.sources = {self.layer_of.pop(table): np.arange(len(table))}
        self.by_scope.pop(Scope(table.columns), None)
        for variable in table.columns:
            del self.tables[variable][table]

    def joined(self, table: EdgeTable, other: EdgeTable) -> EdgeTable:
        order, starts, counts = table.matches(other)
        self.allow(rows := int(counts.sum()), table.breadth + other.breadth)
        if not rows:
            raise Impossible(self.last)
        return table.joined(other, order, starts, counts)

    def worked(self, tables: list[EdgeTable], tasks: list[LayerTask]) -> EdgeTable:
        """Join some tables and do some tasks, adding rows as late as can be. Any other task that
        comes within reach is added to them, since it may rule rows out."""
        tables = sorted(tables, key=len, reverse=True)
        table = tables.pop() if tables else EdgeTable(self.variables)
        waiting, fresh = [task for task in tasks if task.record is None], list(table.columns)
        wanted = {each for task in tasks for each in task.inputs}
        open_ones = _in_order(wanted.difference(task.defines for task in tasks))[::-1]
        while True:
            table = self.sifted(table, fresh)
            extra = self.within_reach(table, fresh)
            tasks += extra
            waiting += (task for task in extra if task.record is None)
            ready = [task for task in waiting if all(map(table.columns.__contains__, task.inputs))]
            while open_ones and open_ones[-1] in table.columns:
                open_ones.pop()
            if ready:
                done = set(ready)
                waiting = [task for task in waiting if task not in done]
                table = self.weighed(table, [task for task in ready if task.terms])
                table, fresh = self.extended(table, ready)
            elif tables:
                fresh = [each for each in tables[-1].columns if each not in table.columns]
                table = self.joined(table, tables.pop())
            elif open_ones:
                fresh = [open_ones.pop()]
                self.allow(len(table) * len(self.domains[fresh[0]]), table.breadth + 1)
                table = table.branched(fresh[0])
            else:
                return table

    def sifted(self, table: EdgeTable, fresh: list[Node]) -> EdgeTable:
        """A table joined with every other table that can only rule rows out."""
        for variable in fresh:
            for other in list(self.tables[variable]) if len(self.tables[variable]) <= _BUSY else ():
                inside = other.columns.keys() <= table.columns.keys()
                if inside and len(other) < prod(len(self.domains[each]) for each in other.columns):
                    self.take(other)
                    table = self.joined(table, other)
        return table

    def within_reach(self, table: EdgeTable, fresh: list[Node]) -> list[LayerTask]:
        """A task on one derived variable is left, to be done on fewer rows once they merge."""
        found = []
        for variable in fresh:
            if len(self.tasks[variable]) > _BUSY:
                continue
            for task in list(self.tasks[variable]):
                later = len(task.inputs) == 1 and variable not in self.domains
                if not later and all(map(table.columns.__contains__, task.variables)):
                    self.claim(task)
                    found.append(task)
        return found

    def weighed(self, table: EdgeTable, tasks: list[LayerTask]) -> EdgeTable:
        if not tasks:
            return table
        terms = [term for task in tasks for term in task.terms]
        inputs = list({each: None for task in tasks for each in task.inputs})
        self.last = max(terms, key=attrgetter("order")).site or self.last
        for rows, logs in table.computed([term.log for term in terms], inputs):
            self.budget.check_time()
            with np.errstate(invalid="ignore"):
                table.logs[rows] += (total := sum(logs[1:], logs[0]))
            if not (total < inf).all():
                self.doubtful.update(
                    term for term, log in zip(terms, logs, strict=True) if np.isnan(log).any()
                )
        hits = [term.hits for term in terms if type(term.hits) is not Constant or term.hits.value]
        if hits:
            table.add_hits(np.sum(table.evaluated(hits, inputs), axis=0))
        table = table.where(table.logs > -inf)
        if not len(table):
            barring = (term for term, log in zip(terms, logs, strict=True) if np.all(log == -inf))
            last = max(barring, key=attrgetter("order"), default=None)
            raise Impossible(last.site if last else self.last)
        if table.logs.max() == inf:
            message = "a weight here is infinite, so runs cannot be compared"
            raise Unsupported(message, self.position)
        return table

    def extended(self, table: EdgeTable, tasks: list[LayerTask]) -> tuple[EdgeTable, list[Node]]:
        """A table with the variables that some tasks define. A branched variable must agree."""
        fresh = []
        for task in tasks:
            if (variable := task.defines) is None:
                continue
            self.allow(len(table), table.breadth + 1)
            (column,) = table.evaluated([variable], task.inputs)
            if variable in self.domains:
                column = column.astype(np.intp) - int(self.domains[variable][0])
            if variable not in table.columns:
                table.columns[variable] = column
                fresh.append(variable)
            elif not len(table := table.where(table.columns[variable] == column)):
                raise Impossible(self.last)
        return table, fresh

    def allow(self, rows: int, breadth: int) -> None:
        edges = self.diagram.edges + rows * max(breadth, _LEAST_BREADTH) / _COLUMNS_AN_EDGE
        if rows > self.widest:
            raise TooWide("this part of the result does not fit in one diagram with the others")
        self.budget.check_edges(edges, self.position)


class DiagramBuilder(Compilation):
    """Goes through the choices in the order in which they are listed, and takes each variable as
    soon as it is done with. That suits loops and bits, where the smallest next layer may lead to
    far larger ones."""

    def cost(self, variable: Node) -> float:
        if variable not in self.last_use:
            times = self.variables.times
            uses = (times[each] for task in self.tasks[variable] for each in task.variables)
            self.last_use[variable] = max(uses, default=0)
        return self.last_use[variable]

    @cached_property
    def last_use(self) -> dict[Node, int]:
        return {}
