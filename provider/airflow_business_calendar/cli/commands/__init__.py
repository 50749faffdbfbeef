"""One module for each command. Each has ``run(args, terminal)``, which returns the exit status."""
