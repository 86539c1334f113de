"""How a stream's state becomes bytes: declared fields, safetensors, and checksummed chunks."""
