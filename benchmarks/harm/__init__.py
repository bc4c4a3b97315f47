"""The parts of `bench_harm.py`: the pictures, the models that are pretrained on them, and one trial for each fault."""
