"""The model interface, shared layers, and one file per model in a folder per family."""
