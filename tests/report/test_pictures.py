import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tail_torch.envs.gridworld import FREE, MOVES, WALL
from tail_torch.report.pictures import BLUE, CAPTION_HEIGHT, RED, grid_picture, table_picture


def test_a_table_has_steps_down_and_pairs_across():
    table = torch.zeros(2, 2, 2)
    table[0, 0, 1], table[1, 1, 0] = 1, -1
    centres = table_picture(table)[CAPTION_HEIGHT + 100 :: 200, 100::200]
    white = [255] * 3
    assert centres.tolist() == [[white, [*BLUE], white, white], [white, white, [*RED], white]]


def test_a_huge_or_empty_table_gives_a_small_picture():
    assert table_picture(torch.zeros(1000, 500, 4)).shape == (404 + CAPTION_HEIGHT, 804, 3)


def test_arrows_point_the_way_of_their_moves():
    grid = np.array([[FREE, WALL], [WALL, WALL]])
    for action, heading in enumerate(MOVES.values()):
        inked = np.argwhere((grid_picture(grid, np.eye(4)[[action] * 4]) == BLUE).all(-1))
        # A triangle's weight lies towards its base.
        assert np.round((149.5 - inked.mean(0)) / 37.5).tolist() == [*heading]


def test_a_game_that_starts_at_its_solution_is_still_logged(train):
    finished = train("env.states=3 env.horizon=2")
    assert finished.result["runs"][0]["iterations"] <= 1
    assert "game/duality_gap" in EventAccumulator(str(finished.folder)).Reload().Tags()["scalars"]
