"""Labels in files, as people and annotation tools save them."""
