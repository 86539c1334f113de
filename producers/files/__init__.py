"""Reads users' files: text tables, JSON lines, Avro, Parquet and ARFF."""
