# @package _global_
defaults:
  - neural_tail

algo:
  _target_: tail_torch.neural.NeuralMBTAIL
  steps: 25000
  batch: 160
  updates: 80
  model: {_target_: tail_torch.models.networks.WideMLP, _partial_: true, hidden: [192, 192]}
  imagined_share: 0.3 # Of each of the critic's batches.
  model_updates: 40 # In each round.
  model_rate: 0.002
