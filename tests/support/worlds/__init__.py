"""Simulated agents and optimizers whose true quality is known. Each module is one world.

A module has `SHAPES`, and a class `World(shape, seed, **changed)`. A harness is a frozenset of
patch ids. `tests.support.memory_lab` runs the product's searches on any of them.
"""
