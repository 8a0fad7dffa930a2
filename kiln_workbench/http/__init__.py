"""The HTTP API. It needs the `http` extra."""
