# @package _global_
policy: null # A table needs no network.
