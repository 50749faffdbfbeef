"""`make bench`: each piece of work beside its baseline, measured in one run."""
