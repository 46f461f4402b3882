"""Adapting a model to a place: the methods, and the checks that decide whether to keep the result."""
