"""Measuring accuracy: protocols, metrics and tuning."""
