"""Starts the fork server of each upstream commit once, on a stock tree."""

import threading
from contextlib import closing, contextmanager
from importlib import import_module

from diffmend.upstream import check_out, fetch_pin, fetch_ref
from tests.upstream.proofs import load_target

_MODULES = {"diffusers": "diffusers_runs", "pyramid-flow": "pyramid_runs", "sdxl-highsigma": "highsigma_runs"}

_FETCHING = threading.Lock()  # the lock of the cache keeps out other processes, but not the other threads of this one


def stock_of(target, release, folder):
    """Raises UserError where upstream cannot be had."""
    pin = load_target(target).pin(None)
    with _FETCHING:
        commit = fetch_ref(pin.url, release) if release else fetch_pin(pin)
    check_out(commit, pin.url, folder)
    return folder


@contextmanager
def runner_of(target, stock, scratch):
    with closing(import_module(f"{__package__}.{_MODULES[target]}").Runner(stock, scratch)) as runner:
        yield runner
