# @package _global_
defaults:
  - override /reward: mlp
  - override /policy: mlp

algo:
  _target_: tail_torch.neural.NeuralAIL
  reward: ${reward}
  policy: ${policy}
  steps: 30000 # Every environment step that learning takes.
  discount: 0.99
  temperature: 0.08
  lookahead: 4 # Steps of reward in each of the critic's targets.
  penalty: 1.0 # On the discriminator's gradient.
  rate: 0.002
  updates: 24 # Of the critic, after every 40 steps.
