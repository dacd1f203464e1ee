"""The mounts that callers register: who may, how they reach every replica, and how their tools are listed."""
