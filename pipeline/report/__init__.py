"""The report, and the dashboard that shows the same views live."""
