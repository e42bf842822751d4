"""Speed beside the peers, and accuracy on public data. `python -m benchmarks --help` says how to run them."""
