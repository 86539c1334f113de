"""What a stream reports of itself: metrics and drift alarms."""
