# MuJoCo's Hopper, from 11 values to 91. The teacher and align are not told that the old ones are among them.
seeds: 5
config: ppo_transfer
game: gym:Hopper-v5
sensors: more_state
settings: {max_steps: 50000, summary_freq: 1000, hyperparameters: {probe_steps: 3000, learning_rate_schedule: constant}}
variants:
  source: {sensors: state, settings: {max_steps: 200000}}
  untrained: {sensors: state, settings: {max_steps: 500, hyperparameters: {learning_rate: 0}}}
  scratch: {}
  auxiliary:  # a model that starts from random weights, and shapes the encoder as it learns
    initialize_from: untrained
    settings: {hyperparameters: {transfer_method: model, train_model: true, model_weight: 18}}
  fine-tune:  # the source's policy and value, on a new encoder
    initialize_from: source
    settings: {hyperparameters: {transfer_method: model, load_policy: true, load_value: true, model_weight: 0}}
  transfer:
    initialize_from: source
    settings: {hyperparameters: {transfer_method: model, model_weight: 18}}
  surgery:
    initialize_from: source
    sensors: more_state
    settings: {hyperparameters: {transfer_method: surgery}}
  teacher:
    initialize_from: source
    sensors: more_state:name=WideSensor,teacher/state
    settings: {hyperparameters: {transfer_method: teacher}}
  align:
    initialize_from: source
    sensors: more_state:name=WideSensor
    settings: {hyperparameters: {transfer_method: align}}
