"""Where work runs: on threads of this process, as Ray tasks, on a pool of GPU actors, or on Ray Train."""
