"""Say what a whole picture shows, from a histogram of visual words (Csurka et al., 2004)."""
