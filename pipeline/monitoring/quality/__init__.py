"""What a stream understood of its columns, and which of them cannot be trusted."""
