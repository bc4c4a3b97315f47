"""Sees what a training script really feeds its model, from inside the script's own process.

A *tracer* is something that can be recognised downstream. Each image in `data` is a flat grey of its own, and each
caption has words of its own. Four observers hook into torch and diffusers before the script starts:

- `probe` reads, for each row of each batch, which image met which caption and with what weight in the loss.
- `watcher` follows a whole job: the optimizer's steps, the validation pictures, and what is saved.
- `capture` keeps the model's real inputs, so that `comparing` can hold them against those of the pipeline.
- `recorder` sums up any run, for the comparison before and after the fixes.

They change classes for good, so they run in a forked process. None of them shares code with the fixes.
"""
