"""The check of a DreamBooth run's data, before it trains."""
