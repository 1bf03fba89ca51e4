"""From files and tables to typed rows. `uptdnet.data.read` is the way in."""
