"""`check` for the scripts that train on clips: CogVideoX and Cosmos."""
