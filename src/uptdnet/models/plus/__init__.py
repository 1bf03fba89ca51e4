"""The default model, `uptdnet-plus`. docs/model.md explains it, and `inputs.py` lists what it sees."""
