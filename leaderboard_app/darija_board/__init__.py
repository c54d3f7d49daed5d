"""How results are shown: the leaderboard app and its static export."""
