"""Training for the `paper` and `paper-hkm` presets."""
