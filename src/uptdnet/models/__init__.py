"""The models: one interface, and one file a model."""
