"""What fitting found, and how it is shown."""
