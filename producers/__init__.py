"""Where rows come from: datasets, generators and files, and their way into Kafka."""
