"""The Avro schemas of Driftline's topics."""
