"""`run` puts this folder on PYTHONPATH, so `sitecustomize` must be its only module."""
