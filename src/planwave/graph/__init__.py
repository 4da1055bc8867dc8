"""Tasks, their graph and the scheduler. Pure: no file, clock or process."""
