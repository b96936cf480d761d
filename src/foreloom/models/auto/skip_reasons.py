"""The notes that a leaderboard gives for a member that was not fitted. Model files hold them, so they never change."""

NO_TIME = "no time"
NOTHING_TO_GAIN = "nothing to gain"
TOO_SLOW = "too slow for this many series"
FAILED = "failed"
INTERRUPTED = "interrupted"
