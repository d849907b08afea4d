# Gymnasium's CartPole, from its state to the change in a view that follows the cart, under DQN as in the paper.
seeds: 5
config: dqn_transfer
game: gym:CartPole-v0
sensors: screen:side=20:grey=true:band=40-80:follow=60:change=true
settings: {max_steps: 10000, summary_freq: 1000, hyperparameters: {probe_steps: 3000}}
variants:
  source: {sensors: state}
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
    sensors: state,screen:side=20:grey=true:band=40-80:follow=60:change=true
    settings: {hyperparameters: {transfer_method: surgery}}
  teacher:
    initialize_from: source
    sensors: screen:side=20:grey=true:band=40-80:follow=60:change=true,teacher/state
    settings: {hyperparameters: {transfer_method: teacher}}
  align:
    initialize_from: source
    settings: {hyperparameters: {transfer_method: align}}
  plain-frames:  # from scratch, on two frames with their white background
    sensors: screen:side=20:grey=true:band=40-80:follow=60:stack=2
