"""Users' files and logs, read as rows."""
