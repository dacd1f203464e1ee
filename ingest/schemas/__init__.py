"""Turns a document's schemas into valid JSON Schema 2020-12, and reads their structure."""
