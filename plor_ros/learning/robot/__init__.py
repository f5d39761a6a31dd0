"""Training the `robot` preset."""
