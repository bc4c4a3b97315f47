"""Runs a script under `watch`, in a forked process."""

from diffmend_plugins.audit.forked import launch_as, train
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.watch import hooks


def watched(script, flags, scratch, logs, run):
    generate_little()
    launch_as(run)
    installed = hooks.install(str(logs), 0)
    try:
        train(script, flags, scratch)
    except Exception:
        installed.watcher.is_cut_short = True
        raise
    finally:
        installed.watcher.end()
