"""From labels as they are sent to the rows that they teach: classes and the join."""
