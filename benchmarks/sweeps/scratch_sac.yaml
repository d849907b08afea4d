# From scratch on each game: ours, stock given our hyperparameters, and stock with the values of Unity's config for
# its most similar example. These runs are short, so no learning rate runs down, and the probe keeps its full length.
# Stock's steps_per_update is the one that ours takes for the game's number of agents.
seeds: 5
config: sac_transfer
settings: {summary_freq: 1000, hyperparameters: {learning_rate_schedule: constant}}
variants:
  3dball-ours:
    <<: &3dball {game: 3dball, sensors: state}
    settings: {max_steps: 8000, hyperparameters: &ours {probe_steps: 3000}}
  3dball-same:
    <<: *3dball
    settings: {max_steps: 8000, trainer_type: sac, hyperparameters: &same {steps_per_update: 3, transfer_method: null, entcoef_learning_rate: null}}
  3dball-unity:
    <<: *3dball
    config: &3DBall
      default_settings:
        trainer_type: sac
        max_steps: 50000
        hyperparameters: {batch_size: 64, buffer_size: 200000, steps_per_update: 10, init_entcoef: 0.5}
        network_settings: {normalize: true, hidden_units: 64}
        time_horizon: 1000
  ball_target-ours:
    <<: &ball_target {game: ball_target, sensors: more_state}
    settings: {max_steps: 12000, hyperparameters: *ours}
  ball_target-same:
    <<: *ball_target
    settings: {max_steps: 12000, trainer_type: sac, hyperparameters: *same}
  ball_target-unity:
    <<: *ball_target
    config: *3DBall
  pole-ours:
    <<: &pole {game: pole, sensors: state}
    settings: {max_steps: 8000, hyperparameters: *ours}
  pole-same:
    <<: *pole
    settings: {max_steps: 8000, trainer_type: sac, hyperparameters: {<<: *same, steps_per_update: 2}}
  pole-unity:
    <<: *pole
    config: *3DBall
  grid-ours:
    <<: &grid {game: grid, sensors: more_state}
    settings: {max_steps: 16000, hyperparameters: *ours}
  grid-same:
    <<: *grid
    settings: {max_steps: 16000, trainer_type: sac, hyperparameters: {<<: *same, steps_per_update: 2.25}}
  grid-unity:
    <<: *grid
    config: &GridWorld
      default_settings:
        trainer_type: sac
        max_steps: 50000
        hyperparameters: {batch_size: 128, buffer_init_steps: 1000, steps_per_update: 10, init_entcoef: 0.5}
        network_settings: {num_layers: 1}
        time_horizon: 5
        reward_signals: {extrinsic: {gamma: 0.9}}
  collector-ours:
    <<: &collector {game: collector, sensors: rays}
    settings: {max_steps: 16000, hyperparameters: *ours}
  collector-same:
    <<: *collector
    settings: {max_steps: 16000, trainer_type: sac, hyperparameters: {<<: *same, steps_per_update: 4}}
  collector-unity:
    <<: *collector
    config: &FoodCollector
      default_settings:
        trainer_type: sac
        max_steps: 50000
        hyperparameters: {batch_size: 256, buffer_size: 2048, steps_per_update: 10, init_entcoef: 0.05}
        network_settings: {hidden_units: 256, num_layers: 1}
        time_horizon: 64
  hybrid_collector-ours:
    <<: &hybrid_collector {game: hybrid_collector, sensors: rays}
    settings: {max_steps: 16000, hyperparameters: *ours}
  hybrid_collector-same:
    <<: *hybrid_collector
    settings: {max_steps: 16000, trainer_type: sac, hyperparameters: {<<: *same, steps_per_update: 4}}
  hybrid_collector-unity:
    <<: *hybrid_collector
    config: *FoodCollector
