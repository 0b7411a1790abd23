"""The leaderboard: its protocol, an entry for each contender, and the page that is made of the entries."""
