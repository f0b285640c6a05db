"""Cutting the ranges where a sign changes, and a formula where it is not smooth."""
