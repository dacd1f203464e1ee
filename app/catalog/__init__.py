"""The catalog as a running process sees and changes it."""
