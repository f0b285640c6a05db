"""Rewriting a formula, or a matrix of them, in the form that a paper would print."""
