"""The `plor` command: one module for each subcommand."""
