"""Road centrelines from GIS and OpenStreetMap files."""
