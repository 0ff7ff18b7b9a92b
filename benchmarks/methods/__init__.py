"""The optimisers under test: ours, the peers and the cheap baselines."""
