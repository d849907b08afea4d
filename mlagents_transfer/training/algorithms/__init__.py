"""PPO, SAC and DQN. They know nothing of transfer, ML-Agents or TensorBoard."""
