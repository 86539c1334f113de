"""What every learner must do, as checks that need no test framework."""
