"""Arrays in, arrays out: features, codebooks, classifiers and drawing."""
