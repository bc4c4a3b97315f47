"""What the checks of all diffusers scripts share: they list images, look at them, and report what they find."""
