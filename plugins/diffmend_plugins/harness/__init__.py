"""Runs upstream's GPU code on a CPU, quickly and without changing its files.

`forkserver` loads torch once and forks for each run. `device` is a pretend GPU, and the other modules stand in for what
needs a real one, such as flash attention or FSDP's streams. After `ask_for_gpu` they stand aside, and `gpu` sets the real one up.
"""
