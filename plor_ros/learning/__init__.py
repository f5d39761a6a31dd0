"""From labelled examples to models."""
