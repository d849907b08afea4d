# 3DBall, from 8 values to 9 frames without velocities. Under surgery the agent keeps the 8 too.
seeds: 5
config: sac_transfer
game: 3dball
sensors: poses:name=PoseSensor
settings: {max_steps: 8000, summary_freq: 1000, hyperparameters: {probe_steps: 3000}}
variants:
  source: {sensors: state, settings: {max_steps: 8000}}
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
    sensors: state,poses:name=PoseSensor
    settings: {hyperparameters: {transfer_method: surgery}}
  teacher:
    initialize_from: source
    sensors: poses:name=PoseSensor,teacher/state
    settings: {hyperparameters: {transfer_method: teacher}}
  align:
    initialize_from: source
    sensors: poses:name=PoseSensor
    settings: {hyperparameters: {transfer_method: align}}
