# @package _global_
defaults:
  - override /reward: mlp
  - override /policy: mlp

algo:
  _target_: tail_torch.neural.NeuralAIL
  reward: ${reward}
  policy: ${policy}
  steps: 30000 # Every environment step that learning takes.
  discount: 0.98
  temperature: 0.08
  lookahead: 3
  penalty: 1.0
  anchor: 1.0
  rate: 0.001
  updates: 40
  discriminator: {_target_: tail_torch.neural.discriminators.Discriminator, _partial_: true}
  loss: {_target_: tail_torch.neural.losses.bounded_difference, _partial_: true}
  form: {_target_: tail_torch.neural.losses.bounded, _partial_: true}
  absorbing: true
  actions: true
  batch: 128
  cloning_updates: 1000
  critic: {_target_: tail_torch.models.networks.MLP, _partial_: true, hidden: [64, 64]}
