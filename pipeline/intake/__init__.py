"""Brings users' own topics into NAME.rows, exactly once."""
