"""Runs upstream code, unchanged, in processes of its own."""
