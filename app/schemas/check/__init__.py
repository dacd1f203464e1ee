"""Checks a call's arguments against its schemas."""
