"""Distances between true and proposed road graphs."""
