"""The auditor of the trainer of Pyramid-Flow's VAE.

That trainer has no captions, no denoiser and no accelerate, so it has its own `jobs`, `data` and `checks`. It shares the
fork server, the recorder, the cells and the comparison with the auditor of diffusers. Every scenario is a job: it is
watched from outside, and no value is replaced.
"""
