"""Tables to and from disk, and versioned state to and from disk."""
