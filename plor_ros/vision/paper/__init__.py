"""Aldavert et al. 2009, "Efficient Object Pixel-Level Categorization using Bag of Features"."""
