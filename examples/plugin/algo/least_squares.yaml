# @package _global_
defaults:
  - neural_ail

algo:
  loss: {_target_: least_squares.least_squares, _partial_: true}
