"""Keeping the pieces of a curve out of a growing view, and putting the curve in their place."""

from collections.abc import Sequence

from cplcore.linear.search.curves import BENT, STRAIGHT, Curve, bend, broken_line, joined, surface
from cplcore.linear.search.overlap import share_rows
from cplcore.linear.search.plane import Plane, owners, unclaimed
from cplcore.linear.search.roster import Roster

# A bent plane that holds this share of its curve's rows is a slab around it, not a piece of it.
_MOST_OF_CURVE = 0.7


class Tracer:
    """Adds the curves that it meets to `curves`."""

    def __init__(self, roster: Roster, curves: list[Curve]) -> None:
        self._roster, self._sample, self._curves = roster, roster.sample, curves
        self._broken: set[frozenset[int]] = set()

    def takes(self, plane: Plane, admitted: bool) -> bool:
        """Whether it is a piece of a curve: of a known one, or of one that its bend gives away."""
        roster, sample, hits = self._roster, self._sample, plane.hits(self._sample.z)
        if any(curve.takes_in(plane, sample, hits) for curve in self._curves):
            return True
        members = hits & (roster.free > 0.5)
        if (left_over := bend(plane, sample, members)) > STRAIGHT:
            return False
        unrelated = [other for other in roster.planes if not set(plane.cols) <= set(other.cols)]
        curve = surface(plane.cols, sample, members | (unclaimed(unrelated, sample.z) > 0.5))
        related = [other for other in roster.planes if other not in unrelated]
        if (cols := frozenset(plane.cols)) not in self._broken:
            self._broken.add(cols)
            if roster.take_together(broken_line(curve, sample), related):
                return True
        # A slab around all of it may yet give way to straight regimes, so that decides nothing.
        slab = members.sum() > _MOST_OF_CURVE * curve.rows.sum()
        if admitted and (slab or left_over > BENT):
            return False
        on_it = curve.rows[members].mean() > 0.5 and curve.loss(plane, sample, members) < 1
        if on_it and curve.distance[curve.rows].mean() < roster.judge.loosest:
            self._add(curve)
        return True

    def join_pieces(self) -> None:
        planes = self._roster.planes
        if len(planes) > 1:
            labels = owners(planes, self._sample.z)
            pieces = [(p, labels == k) for k, p in enumerate(planes) if not p.curved]
            if found := joined(pieces, self._sample, labels < 0):
                curve, replaced = found
                if not self._roster.take_together(broken_line(curve, self._sample), replaced):
                    self._add(curve, replaced)

    def _add(self, curve: Curve, pieces: Sequence[Plane] = ()) -> None:
        """Put one plane in the place of the curve's pieces, if that is thin enough to report."""
        roster, sample = self._roster, self._sample
        self._curves.append(curve)
        roster.keep(
            plane
            for plane in roster.planes
            if plane not in pieces and not curve.takes_in(plane, sample, plane.hits(sample.z))
        )
        chord = roster.judge.weighed(curve.chord(sample), roster.free, [])
        alone = not any(share_rows(chord, other, sample) for other in roster.planes)
        if alone and roster.judge.admits(chord, roster.free, []):
            roster.keep([*roster.planes, chord])
