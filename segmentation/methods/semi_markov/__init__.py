"""The hidden semi-Markov model of steps that the methods share, and its training."""
