"""The torch code that patches pull in and that trainers can call. It knows nothing of the patch engine."""
