"""Watches calls from outside. It changes classes and modules for good, so use it in a forked process only."""

from __future__ import annotations

from typing import Any, Callable


def around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function by `wrapper`, which gets the real one as its first argument."""
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(real, *args, **kwargs))


def after(owner: Any, name: str, note: Callable[..., object]) -> None:
    """Tells `note` the result and the positional arguments of each call."""

    def watched(real: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        note(result, *args)
        return result

    around(owner, name, watched)
