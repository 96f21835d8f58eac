"""The grounded model: a graph transformer that points at the image and at earlier nodes."""
