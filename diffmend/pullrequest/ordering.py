"""Puts pull requests into the order in which to send them, and picks the few to start with."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from diffmend.pullrequest.requests import Request


class Order(NamedTuple):
    first: list[Request]
    later: list[Request]


def order_of(requests: Sequence[Request]) -> Order:
    """Within each part the worst fault comes first, and of equal ones that which most runs meet."""
    ranked = sorted(requests, key=lambda each: (each.worst.urgency, each.worst.rarity, -len(each.paths), each.name))
    waiting = {request.name: request for request in ranked}
    first = _take([request.name for request in ranked if _is_pressing(request)], waiting)
    return Order(first, _take(list(waiting), waiting))


def comes_after(request: Request) -> list[str]:
    """Return the problems whose commits it holds, and those that would spoil a model once it lets a run go on."""
    patches = [*request.required, *(patch for patch in request.uncovered if patch.impact == "model")]
    return list(dict.fromkeys(patch.problem for patch in patches))


def _is_pressing(request: Request) -> bool:
    """Upstream's users have reported it, or it spoils the model, either as measured or in every run of a script."""
    worst = request.worst
    is_measured = any(patch.shows_harm for patch in request.own)
    return bool(request.reports) or (worst.impact == "model" and (is_measured or worst.rarity == 0))


def _take(names: Sequence[str], waiting: dict[str, Request]) -> list[Request]:
    """Take these requests out of `waiting`, each behind those that it comes after."""
    taken = []
    for name in names:
        if name in waiting:
            request = waiting.pop(name)
            taken += [*_take(comes_after(request), waiting), request]
    return taken
