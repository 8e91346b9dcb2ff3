"""One module per command. Only these tie the packages to the workspace and to each other."""
