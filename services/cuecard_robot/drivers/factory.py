"""Opens the driver that a world file selects: Nav2 or the simulator."""

import cmath
from contextlib import AbstractAsyncContextManager, nullcontext

from cuecard_robot.control.records import RobotRecord
from cuecard_robot.drivers.nav2.driver import Nav2Driver
from cuecard_robot.drivers.protocol import Driver, Pose
from cuecard_robot.drivers.simulation.driver import (
    DEFAULT_OBSTACLE_RADIUS_METERS,
    SimulatedDriver,
    SimulatorOptions,
)
from cuecard_robot.drivers.simulation.physics import Obstacle
from cuecard_robot.world.model import World


def open_driver(world: World, record: RobotRecord) -> AbstractAsyncContextManager[Driver]:
    config, simulator_config = world.config, world.config.simulator
    if config.nav2:
        return Nav2Driver.open(
            config.nav2, [skill.ros.action for skill in config.all_skills.values() if skill.ros]
        )
    position = record.place or config.places[config.robot.start].at
    obstacles = [
        Obstacle(complex(*point), DEFAULT_OBSTACLE_RADIUS_METERS)
        for point in simulator_config.obstacles
    ]
    pose = Pose(complex(*position), cmath.rect(1, record.heading))
    options = SimulatorOptions(simulator_config.follower, obstacles, simulator_config.speed)
    return nullcontext(SimulatedDriver(world.grid, world.geometry.radius, pose, options))
