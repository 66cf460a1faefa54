# @package _global_
reward: null # A table needs no network.
