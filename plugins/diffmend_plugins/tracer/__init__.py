"""Tracer data, and the probe that reads it off a real training run. It shares no code with the fixes."""
