"""Source scene graphs, read from native Visual Genome and VRD files."""
