"""Shows which image met which caption in a real training run. It watches from outside and shares no code with the fixes."""
