"""The one trainer. A model joins by describing itself as a `Task`."""
