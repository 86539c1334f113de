"""A stream's model: predicting with it, training it, healing it, and its earlier versions."""
