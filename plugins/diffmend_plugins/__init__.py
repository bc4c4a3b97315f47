"""The code that needs torch. The engine reads it as text or starts it in another interpreter, and never imports it.

It has three jobs, and `.importlinter` keeps them apart:

1. Helpers, which patches copy into scripts and which you can import: `vae`, `prompts`, `caption_dropout` and the other
   modules here, and the packages `dreambooth` and `pyramid_flow`.
2. Tools, behind the commands `check`, `export` and `selftest`: the package `tools`. Two of them start from
   `pyramid_flow.check` and `vae_selftest`, since people run those with `python -m`.
3. Observers, which watch a training run for `audit` and the proofs: `audit`, `tracer`, `harness` and `tiny`; and a real
   one: `watch`. They share no code with the helpers, so that a fault in a fix cannot hide itself.
"""
