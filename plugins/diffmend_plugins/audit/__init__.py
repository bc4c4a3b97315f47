"""Trains scripts on tracer data, and judges what it sees. It watches from outside and shares no code with the fixes."""
