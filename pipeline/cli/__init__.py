"""The command line: options and wiring only, with lazy imports."""
