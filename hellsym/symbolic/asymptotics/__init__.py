"""How a formula behaves near a point."""
