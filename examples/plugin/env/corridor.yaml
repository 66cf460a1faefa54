_target_: corridor.Corridor
rooms: 5
horizon: 8
