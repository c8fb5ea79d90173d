"""Speed, latency, memory and recovery, each beside its peers in one run."""
