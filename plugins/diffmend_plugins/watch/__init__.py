"""Watches a real training run from inside its processes, and knows nothing of the script.

`start` waits for the import of torch, and `hooks` then turns calls of torch into events. The `Watcher` hands each event
to the `checks`, one file each, and writes what they find to a log that `diffmend watch` reads.

The first steps are watched closely: `tracing` follows each row of a batch, each latent and each draw of noise through
the script's own tensor code. Afterwards only calls that cost next to nothing stay wrapped.

Nothing here draws a random number, changes a tensor or talks to another rank. It runs in the user's environment, on
Python 3.8 and torch 2.0 or later.
"""
