"""All that the trainer decides: which frame a label is for, what is kept, and when to learn."""
