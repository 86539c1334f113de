"""What a stream does with its rows. No I/O, no clock and no global random state."""
