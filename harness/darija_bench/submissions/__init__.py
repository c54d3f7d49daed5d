"""Entries of the leaderboard: checking, ranking, submitting and re-running them. Only re-running loads a model."""
