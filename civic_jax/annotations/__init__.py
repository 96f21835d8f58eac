"""Photos with labelled boxes: the file formats, class mapping and splits."""
