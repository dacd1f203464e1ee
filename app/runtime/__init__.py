"""The call pipeline, the request context, and the wiring of a process."""
