"""Measurements of the detector."""
