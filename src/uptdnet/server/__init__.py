"""Recommendations over HTTP, and a map to see them on."""
