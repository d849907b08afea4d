# DQN for a behaviour whose actions are all discrete.
#   mlagents-learn config/transfer_dqn.yaml --run-id=v1
#   mlagents-learn config/transfer_dqn.yaml --run-id=v2 --initialize-from=v1
# docs/reference.md lists every key.
default_settings:
  trainer_type: dqn_transfer
  hyperparameters:
    batch_size: 64
    buffer_size: 200000
    learning_rate: 0.001
    learning_rate_schedule: constant
    tau: 0.02
    steps_per_update: 4
    transfer_method: auto
  network_settings:
    normalize: true
    hidden_units: 128
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0
  max_steps: 200000
  summary_freq: 5000
  checkpoint_interval: 20000
  keep_checkpoints: 5
