"""All that needs torch or a model endpoint."""
