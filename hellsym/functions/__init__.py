"""What hellsym knows about each mathematical function."""
