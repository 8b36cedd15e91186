"""The search for a few clauses that together pick out some of a table's rows.

A rule's score is what it tells of whether a row is wanted, in nats, less what it takes to choose
and to read it. Clauses are added greedily from several first ones, and each is then chosen again
given the others.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.special import xlogy

from cplcore.arrays import Floats, Ints, Mask
from cplcore.review.insight.traits import Trait

MOST_TRAITS = 3
_MOST_CLAUSES = 4  # the two ends of a range read as one clause
_MOST_LISTED = 6  # values in one clause
_STARTS = 3
# What a reader is asked to take in must repay this share of all there is to tell about the rows.
_PER_CLAUSE, _PER_COLUMN, _PER_VALUE = 0.02, 0.01, 0.005
_LEAST_TOLD = 0.05  # a rule that tells a smaller share may be real, but is of no use


@dataclass(frozen=True)
class Clause:
    trait: int
    relation: str
    marks: tuple[int, ...]
    """Places in the trait's `marks`; -1 is a gap. A cycle's run from the first to the last."""
    nats: float = field(compare=False)
    """What it took to choose it among the trait's clauses."""


Clauses = frozenset[Clause]


class Search:
    """For one set of wanted rows. `codes` is rows x traits."""

    def __init__(self, traits: Sequence[Trait], codes: Ints, wanted: Mask) -> None:
        self.traits, self.codes, self.wanted = traits, codes, wanted
        self.edges = np.cumsum([0, *(trait.bins for trait in traits)])
        self.cells = 2 * (codes + self.edges[:-1]) + wanted[:, None]
        self.hits, self.others = int(wanted.sum()), int((~wanted).sum())
        counts = np.arange(len(wanted) + 1)
        self.n_log_n = xlogy(counts, counts)
        self.entropy = float(self._entropy(self.hits, self.others))
        self.known: dict[Clauses, list[tuple[float, Clauses]]] = {}

    def best(self) -> list[Clause]:
        """In the order of the traits; none if no rule repays its length."""
        starts = self._extensions(frozenset())[:_STARTS]
        nothing = (0.0, frozenset[Clause]())
        score, rule = max([nothing, *(self._climb(*each) for each in starts)], key=_score)
        if score + self._cost(rule) < _LEAST_TOLD * self.entropy:
            return []
        return sorted(rule, key=_in_order)

    def _climb(self, score: float, rule: Clauses) -> tuple[float, Clauses]:
        while True:
            shorter = [rule - {clause} for clause in sorted(rule, key=_in_order) if len(rule) > 1]
            moves = [move for each in (rule, *shorter) for move in self._extensions(each)[:1]]
            moves += [(self._worth(each), each) for each in shorter]
            best = max(moves, key=_score, default=(score, rule))
            if best[0] <= score + 1e-9:
                return score, rule
            score, rule = best

    def _extensions(self, rule: Clauses) -> list[tuple[float, Clauses]]:
        """`rule` with the best further clause on each trait, the best first."""
        if len(rule) >= _MOST_CLAUSES:
            return []
        if rule not in self.known:
            cells = self.cells[self._covered(rule)].ravel()
            counts = np.bincount(cells, minlength=2 * self.edges[-1]).reshape(-1, 2).T
            used, found = [clause.trait for clause in rule], []
            for place, trait in enumerate(self.traits):
                again = used.count(place) == 1 and trait.shape == "scale"
                if again or (place not in used and len(set(used)) < MOST_TRAITS):
                    own = counts[:, self.edges[place] : self.edges[place + 1]]
                    told, clause = self._best_clause(place, own)
                    found.append((told - self._cost(rule | {clause}), rule | {clause}))
            self.known[rule] = sorted(found, key=_score, reverse=True)
        return self.known[rule]

    def _best_clause(self, place: int, counts: Ints) -> tuple[float, Clause]:
        """`counts` is 2 x bins: the other rows, and the wanted ones."""
        trait = self.traits[place]
        if trait.shape == "names":
            return self._best_list(place, counts)
        starts, ends, nats = _spans(trait)
        running = np.zeros((2, 2 * trait.bins + 1), dtype=np.int64)
        laps = [counts[:, :-2]] * 2 if trait.shape == "cycle" else [counts]
        np.cumsum(np.hstack(laps), axis=1, out=running[:, 1 : 1 + len(laps) * laps[0].shape[1]])
        told = self._told(*(each[ends] - each[starts] for each in running))
        k = int(np.argmax(told - nats))
        return told[k], Clause(place, *_span_test(trait, int(starts[k]), int(ends[k])), nats[k])

    def _best_list(self, place: int, counts: Ints) -> tuple[float, Clause]:
        """The names that speak most for a row, or all but those that speak most against it."""
        total = counts.sum(axis=1, keepdims=True)
        sizes, share = counts.sum(axis=0), total[1, 0] / max(total.sum(), 1)
        excess = (counts[1] - share * sizes) / np.sqrt(sizes + 1)
        order = np.argsort(-excess, kind="stable")
        order = order[order != len(sizes) - 2]  # the bin of rare values has no name
        most = min(_MOST_LISTED, len(order))
        listed = np.array([order[:most], order[::-1][:most]])
        running = counts[:, listed].cumsum(axis=2)
        told = self._told(*np.hstack([running[:, 0], total - running[:, 1]]))
        lengths = np.tile(np.arange(1, most + 1), 2)
        nats = lengths * math.log(len(order))
        k = int(np.argmax(told - nats - _PER_VALUE * self.entropy * lengths))
        marks = sorted(
            -1 if j == len(sizes) - 1 else int(j) for j in listed[k // most][: lengths[k]]
        )
        return told[k], Clause(place, "=" if k < most else "!=", tuple(marks), nats[k])

    def _covered(self, rule: Clauses) -> Mask:
        met = np.ones(len(self.wanted), dtype=bool)
        for clause in rule:
            met &= _bins(clause, self.traits[clause.trait])[self.codes[:, clause.trait]]
        return met

    def _worth(self, rule: Clauses) -> float:
        others, hits = np.bincount(self.wanted[self._covered(rule)], minlength=2)
        return float(self._told(others, hits)) - self._cost(rule)

    def _cost(self, rule: Clauses) -> float:
        listed = (len(c.marks) - 1 for c in rule if self.traits[c.trait].shape == "names")
        columns = {self.traits[clause.trait].column for clause in rule}
        reading = _PER_CLAUSE * len(rule) + _PER_COLUMN * len(columns) + _PER_VALUE * sum(listed)
        choosing = math.fsum(clause.nats + math.log(len(self.traits)) for clause in rule)
        return choosing + reading * self.entropy

    def _told(self, others: Ints, hits: Ints) -> Floats:
        """By a rule that covers so many rows; nothing if wanted rows are no commoner under it."""
        left = self._entropy(hits, others) + self._entropy(self.hits - hits, self.others - others)
        return (self.entropy - left) * (hits * self.others > others * self.hits)

    def _entropy(self, hits: Ints | int, others: Ints | int) -> Floats:
        return self.n_log_n[hits + others] - self.n_log_n[hits] - self.n_log_n[others]


def _score(scored: tuple[float, Clauses]) -> float:
    return scored[0]


def _in_order(clause: Clause) -> tuple[int, bool, str]:
    return clause.trait, "<" in clause.relation, clause.relation


def _spans(trait: Trait) -> tuple[Ints, Ints, Floats]:
    """The runs of bins that a clause can name, from start to before end, and the nats of each."""
    if trait.choices is None:
        return _arcs(len(trait.marks))
    starts, ends = _sides(len(trait.marks), trait.marks.dtype.kind == "M")
    nats = np.log(trait.choices * (len(starts) // len(trait.marks)))
    return starts, ends, np.append(np.tile(nats, (len(starts) - 1) // len(nats)), 1.0)


@cache
def _arcs(size: int) -> tuple[Ints, Ints, Floats]:
    starts, lengths = np.tile(np.arange(size), size - 1), np.arange(1, size).repeat(size)
    return starts, starts + lengths, np.full(len(starts), math.log(len(starts)))


@cache
def _sides(cuts: int, dates: bool) -> tuple[Ints, Ints]:
    """For each cut >= and <, and for numbers also =, > and <=. Last come the gaps."""
    on, gap = 2 * np.arange(cuts) + 1, 2 * cuts + 1

    def spans() -> Iterator[tuple[Ints, Ints]]:
        first, last = np.zeros_like(on), np.full_like(on, gap)
        if not dates:
            yield on, on + 1
        yield from ((on, last), (first, on))
        if not dates:
            yield from ((on + 1, last), (first, on + 1))
        yield np.array([gap]), np.array([gap + 1])

    starts, ends = zip(*spans(), strict=True)
    return np.concatenate(starts), np.concatenate(ends)


def _span_test(trait: Trait, start: int, end: int) -> tuple[str, tuple[int, ...]]:
    if trait.shape == "cycle":
        return "=", tuple(k % len(trait.marks) for k in range(start, end))
    if end == trait.bins:
        return "=", (-1,)
    if start == 0:
        return "<" if end % 2 else "<=", ((end - 1) // 2,)
    relation = "=" if end < trait.bins - 1 else ">=" if start % 2 else ">"
    return relation, ((start - 1) // 2,)


def _bins(clause: Clause, trait: Trait) -> Mask:
    """Whether a row in each of the trait's bins meets the clause."""
    met = np.zeros(trait.bins, dtype=bool)
    if trait.shape != "scale" or clause.marks == (-1,):
        met[list(clause.marks)] = True
        return ~met if clause.relation == "!=" else met
    on = 2 * clause.marks[0] + 1
    met[:on], met[on], met[on + 1 : -1] = (sign in clause.relation for sign in "<=>")
    return met
