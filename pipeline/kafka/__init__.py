"""Avro, Kafka client settings and topics."""
