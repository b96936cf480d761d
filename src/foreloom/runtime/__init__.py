"""Where work runs: processes, clusters, devices, threads and memory."""
