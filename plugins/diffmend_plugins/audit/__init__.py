"""Trains DreamBooth scripts on tracer data, and judges each row. It watches from outside and shares no code with the fixes."""
