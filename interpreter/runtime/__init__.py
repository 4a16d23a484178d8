"""What compiled code needs while it runs: functions, paused runs, faults."""
