"""All that a stream knows, as a snapshot, an exported file, or a state of an older format."""
