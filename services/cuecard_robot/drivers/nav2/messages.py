"""The subsets of ROS messages that the Nav2 driver reads and writes."""

import cmath
import math
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat

from cuecard_robot.drivers.protocol import Pose


class Position(BaseModel):
    """The planar fields of `geometry_msgs/Point`."""

    x: FiniteFloat
    y: FiniteFloat


class Orientation(BaseModel):
    """The fields of `geometry_msgs/Quaternion` that encode yaw."""

    z: FiniteFloat
    w: FiniteFloat


class RosPose(BaseModel):
    """Mirrors `geometry_msgs/Pose`."""

    position: Position
    orientation: Orientation

    def to_planar_pose(self) -> Pose:
        yaw = 2 * math.atan2(self.orientation.z, self.orientation.w)
        return Pose(complex(self.position.x, self.position.y), cmath.rect(1, yaw))


class MapFrameHeader(BaseModel):
    """Accepts a `std_msgs/Header` only if it is in the map frame."""

    frame_id: Literal["map"]


class PoseStamped(BaseModel):
    """Mirrors `geometry_msgs/PoseStamped`."""

    header: MapFrameHeader
    pose: RosPose


class NavigationFeedback(BaseModel):
    """The pose in the feedback of `NavigateToPose`."""

    current_pose: PoseStamped


class PoseWithCovariance(BaseModel):
    """The pose of `geometry_msgs/PoseWithCovariance`."""

    pose: RosPose


class PoseWithCovarianceStamped(BaseModel):
    """A pose estimate from `/amcl_pose`."""

    header: MapFrameHeader
    pose: PoseWithCovariance


class LaserScan(BaseModel):
    """The ranges of `sensor_msgs/LaserScan`."""

    angle_min: FiniteFloat
    angle_increment: FiniteFloat
    range_min: FiniteFloat
    range_max: FiniteFloat
    ranges: list[float | None]
    """rosbridge writes null for infinity and NaN."""

    def to_map_points(self, pose: Pose) -> list[complex]:
        """Return the hits in the map frame, for a forward-facing LIDAR at the robot's center."""
        return [
            pose.position
            + pose.heading * cmath.rect(distance, self.angle_min + index * self.angle_increment)
            for index, distance in enumerate(self.ranges)
            if distance is not None and self.range_min <= distance <= self.range_max
        ]


def build_navigation_goal(pose: Pose) -> dict[str, Any]:
    half_yaw = cmath.phase(pose.heading) / 2
    ros_pose = {
        "position": {"x": pose.position.real, "y": pose.position.imag, "z": 0.0},
        "orientation": {"x": 0.0, "y": 0.0, "z": math.sin(half_yaw), "w": math.cos(half_yaw)},
    }
    return {"pose": {"header": {"frame_id": "map"}, "pose": ros_pose}, "behavior_tree": ""}
