"""The public objects, which join the rules, the store and the queue."""
