"""The papers' claims, figures and tables, and the leaderboard."""
