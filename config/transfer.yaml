# PPO for any behaviour. The same file serves the first run and every transfer:
#   mlagents-learn config/transfer.yaml --run-id=v1
#   mlagents-learn config/transfer.yaml --run-id=v2 --initialize-from=v1
# docs/reference.md lists every key.
default_settings:
  trainer_type: ppo_transfer
  hyperparameters:
    batch_size: 256
    buffer_size: 2048
    first_buffer_size: 256
    learning_rate: 0.001
    learning_rate_schedule: linear
    beta: 0.005
    epsilon: 0.2
    lambd: 0.95
    num_epoch: 5
    transfer_method: auto
  network_settings:
    normalize: true
    hidden_units: 128
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0
  max_steps: 500000
  time_horizon: 1000
  summary_freq: 10000
  checkpoint_interval: 50000
  keep_checkpoints: 5
