"""Forwards reports to a city's own system over Open311 GeoReport v2."""
