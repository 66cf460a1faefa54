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
