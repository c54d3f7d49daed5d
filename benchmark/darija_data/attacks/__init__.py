"""Attacks. Each is a recipe of three parts: which words, which edits, and which candidate wins.

`catalogue` lists the recipes and `engine` runs them.
"""
