"""Makes example calls and mock replies from schemas."""
