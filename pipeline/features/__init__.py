"""From a row's cells to the numbers that a learner gets: columns, histories, words, scaling."""
