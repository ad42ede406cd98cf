"""Why something was not taken back. These texts are saved with the snapshots."""

NOT_WATCHED = "not looked into"
NO_COPY = "no copy: too large, or lost"
UNREADABLE = "no copy: unreadable"
MOVED_IN = "moved here from a place that has no copy"
NOT_RECORDED = "the changes of a step could not be saved"
AFTER_KILL = "changed after oven was killed, or at an unknown time"
