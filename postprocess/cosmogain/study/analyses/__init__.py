"""What a study computes from its sampled targets."""
