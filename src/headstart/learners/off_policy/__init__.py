"""DQN, DPG and SAC, which learn from a replay buffer."""
