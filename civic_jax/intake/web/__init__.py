"""The HTTP side of the service: its API, its pages and what guards them."""
