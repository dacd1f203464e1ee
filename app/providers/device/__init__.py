"""Devices, which dial in and say what they expose."""
