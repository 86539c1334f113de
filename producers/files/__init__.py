"""Reads users' files: text tables, workbooks, JSON, Avro, Parquet and ARFF."""
