"""The issue detector: heads on frozen features, their training and their calibration."""
