"""Each module has the `MODEL` for the upstream scripts that have its name in theirs. `sd` serves those that name none."""
