"""The rules: rows, identity, overlap, splitting, synthesis, scoring and the gate. No files, UI or torch."""
