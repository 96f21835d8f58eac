"""From detected boxes to relations: MotifNet, its training, adaptation and metrics."""
