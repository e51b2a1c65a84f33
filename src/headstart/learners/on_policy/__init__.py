"""REINFORCE, PPO and A3C."""
