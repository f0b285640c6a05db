"""Algebra on declared ranges. Expressions stay in the user's symbols."""
