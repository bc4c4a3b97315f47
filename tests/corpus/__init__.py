"""Scripts that work, each run before and after the real `scan --fix`. `ci/edits` is the command."""
