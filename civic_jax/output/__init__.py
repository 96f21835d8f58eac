"""From detections to Civic Issue Graphs, and the files they are written to."""
