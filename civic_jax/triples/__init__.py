"""From complaint text to (object, predicate, object) triples and the civic relation set."""
