"""Aerial imagery: labelled sheets, the segmenter, and its errors as lessons for the graph model."""
