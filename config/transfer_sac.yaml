# SAC for any behaviour: it takes fewer steps than PPO, and more computing for each.
#   mlagents-learn config/transfer_sac.yaml --run-id=v1
#   mlagents-learn config/transfer_sac.yaml --run-id=v2 --initialize-from=v1
# docs/reference.md lists every key.
default_settings:
  trainer_type: sac_transfer
  hyperparameters:
    batch_size: 128
    buffer_size: 200000
    learning_rate: 0.001
    learning_rate_schedule: linear
    tau: 0.03
    init_entcoef: 0.1
    entcoef_learning_rate: 0.01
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
