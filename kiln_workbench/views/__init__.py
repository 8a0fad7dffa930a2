"""Static HTML and charts, shared by notebook reprs, reports and widgets."""
