"""Refitting a view's groups together, and dropping those that no longer pay."""

from dataclasses import replace

from cplcore.linear.search.fitting import with_best_tail
from cplcore.linear.search.moves import realigned, shortened
from cplcore.linear.search.overlap import Footprint, refines, same_slopes, share_rows
from cplcore.linear.search.plane import THINNER, Plane
from cplcore.linear.search.roster import Roster

# Among rival rules, a term that only a few rows need stays if fewer than this share of the
# rows would do without it.
_SHORTER = 0.93


def settle(roster: Roster, *, final: bool = False) -> None:
    """Refit the groups in turn, smallest first. The `final` time, their tails are chosen too."""
    count = len(roster.planes)
    roster.keep(sorted(realigned(roster.planes, roster.sample), key=lambda plane: plane.size))
    for sweep in range(2 if final else 1):
        for plane in [plane for plane in roster.planes if not plane.curved]:
            refitted = _refitted(roster, plane, tails=final and sweep == 0)
            if refitted is None or THINNER * refitted.scale < plane.scale:
                roster.tried.append(Footprint.of(plane, plane.hits(roster.sample.z)))
            roster.keep(filter(None, [*roster.others(plane), refitted]))
    while _drop_weakest(roster, final):
        roster.keep(
            [roster.judge.weighed(p, roster.open_to(p), roster.others(p)) for p in roster.planes]
        )
    if final and len(roster.planes) < count:
        settle(roster, final=True)


def _refitted(roster: Roster, plane: Plane, *, tails: bool) -> Plane | None:
    judge, sample = roster.judge, roster.sample
    free, others = roster.open_to(plane), roster.others(plane)
    if tails:
        plane = with_best_tail(plane, sample, free)
    if plane.borrowed:
        own = replace(plane, borrowed=False)
        if not any(not other.borrowed and same_slopes(other, plane, sample) for other in others):
            return judge.fitted(own, free, others)
        options = (judge.polished(option, free, others) for option in (plane, own))
        return max(filter(None, options), key=lambda option: option.gain, default=None)
    fitted = judge.fitted(plane, free, others, roster.deferred)
    if fitted is None or not tails:
        return fitted
    shorter = (judge.polished(p, free, others) for p in shortened(fitted, sample))
    plain = max(filter(None, shorter), key=lambda p: judge.held(p, free), default=fitted)
    return plain if judge.held(plain, free) > _SHORTER * judge.held(fitted, free) else fitted


def _drop_weakest(roster: Roster, final: bool) -> bool:
    """Those that belong to another view go first: their claims may be why others fail."""
    yielding = [plane for plane in roster.planes if _yields(roster, plane, final)]
    failing = yielding or [
        plane
        for plane in roster.planes
        if not roster.judge.admits(plane, roster.open_to(plane), roster.others(plane))
    ]
    if not failing:
        return False
    weakest = min(failing, key=lambda plane: (plane.gain <= 0, plane.size))
    if yielding:
        roster.deferred.append(weakest)
    roster.tried.append(Footprint.of(weakest, weakest.hits(roster.sample.z)))
    roster.keep(roster.others(weakest))
    return True


def _yields(roster: Roster, plane: Plane, final: bool) -> bool:
    """Whether it has come to share rows with a group that is thinner or, at last, stronger."""
    return any(
        share_rows(plane, other, roster.sample)
        for other in roster.planes
        if refines(other, plane, roster.sample)
        or (final and other.gain > plane.gain and other.left != plane.left)
    )
