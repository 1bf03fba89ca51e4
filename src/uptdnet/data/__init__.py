"""From files to a clean log of check-ins, with cities and homes."""
