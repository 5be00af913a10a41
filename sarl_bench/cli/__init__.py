"""Each command parses its options, calls the Python API and prints. Heavy imports wait for that."""
