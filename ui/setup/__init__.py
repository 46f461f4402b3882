"""Giving the engine a Python of its own, with no terminal and no administrator."""
