"""Tiny random models, built on the spot, so that real training scripts run on a CPU with nothing downloaded."""
