"""The `robot` preset: stages of level-shared trees, from a coarse grid to a fine one."""
