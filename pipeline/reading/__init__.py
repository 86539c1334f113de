"""Bytes and typed values into a `RowBatch`."""
