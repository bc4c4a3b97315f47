"""The tools behind the commands `check`, `export` and `selftest`. The engine starts them in the user's interpreter."""
