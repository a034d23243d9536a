"""The lot, the garage and the car, in metres. A pose is (x, y, heading) of the rear axle's centre."""

import math

import jax.numpy as jnp
from jax import Array

LOT_HALF_WIDTH, LOT_DEPTH = 12.0, 16.0
GARAGE_HALF_WIDTH, GARAGE_DEPTH = 1.5, 5.0
FRONT, REAR, CAR_HALF_WIDTH = 3.25, -0.75, 0.9
WHEELBASE, FULL_LOCK, STRIDE = 2.5, math.radians(35), 0.5
BACKED_IN, HEADING_TOLERANCE = -math.pi / 2, math.radians(10)


def car_corners(pose: Array) -> tuple[Array, Array]:
    """x and y [corner]: front left, front right, rear right, rear left."""
    ahead = jnp.array([FRONT, FRONT, REAR, REAR], pose.dtype)
    left = CAR_HALF_WIDTH * jnp.array([1, -1, -1, 1], pose.dtype)
    cos, sin = jnp.cos(pose[2]), jnp.sin(pose[2])
    return pose[0] + ahead * cos - left * sin, pose[1] + ahead * sin + left * cos


def garage_corners(garage_x: float) -> tuple[Array, Array]:
    """x and y [corner]: mouth right, mouth left, back left, back right."""
    x = garage_x + GARAGE_HALF_WIDTH * jnp.array([1.0, -1.0, -1.0, 1.0])
    return x, GARAGE_DEPTH * jnp.array([0.0, 0.0, 1.0, 1.0])


def drive(pose: Array, motion: Array, steering: Array) -> Array:
    """The pose after one exact arc. `motion` is ±1 and `steering` within ±1."""
    turn = motion * STRIDE * jnp.tan(steering * FULL_LOCK) / WHEELBASE
    chord, direction = motion * STRIDE * jnp.sinc(turn / (2 * math.pi)), pose[2] + turn / 2
    return pose + jnp.stack([chord * jnp.cos(direction), chord * jnp.sin(direction), turn])


def heading_error(pose: Array) -> Array:
    """The angle from backed in, within ±π."""
    return (pose[2] - BACKED_IN + math.pi) % (2 * math.pi) - math.pi


def inspect(pose: Array, garage_x: float) -> tuple[Array, Array]:
    """Whether the car has collided, and whether it is parked."""
    x, y = car_corners(pose)
    in_lot = (jnp.abs(x) <= LOT_HALF_WIDTH) & (y >= -LOT_DEPTH) & (y <= 0)
    in_garage = (jnp.abs(x - garage_x) <= GARAGE_HALF_WIDTH) & (y >= 0) & (y <= GARAGE_DEPTH)
    to_mouth, cos, sin = garage_corners(garage_x)[0][:2] - pose[0], jnp.cos(pose[2]), jnp.sin(pose[2])
    ahead, left = to_mouth * cos - pose[1] * sin, -to_mouth * sin - pose[1] * cos
    on_mouth = (ahead > REAR) & (ahead < FRONT) & (jnp.abs(left) < CAR_HALF_WIDTH)
    collided = ~(in_lot | in_garage).all() | on_mouth.any()
    return collided, ~collided & in_garage.all() & (jnp.abs(heading_error(pose)) <= HEADING_TOLERANCE)


def corner_distances(pose: Array, garage_x: float) -> Array:
    """From car corner i to garage corner j, at index 4i + j."""
    (x, y), (to_x, to_y) = car_corners(pose), garage_corners(garage_x)
    return jnp.sqrt((x[:, None] - to_x[None]) ** 2 + (y[:, None] - to_y[None]) ** 2).ravel()


def locate(distances: Array) -> tuple[Array, Array, Array]:
    """Undo `corner_distances`: the pose as (x − garage_x, y, heading error), by trilateration."""
    squared = distances.reshape(4, 4) ** 2
    x = (squared[:, 1] - squared[:, 0] + squared[:, 2] - squared[:, 3]) / (8 * GARAGE_HALF_WIDTH)
    y = (squared[:, 0] - squared[:, 3] + squared[:, 1] - squared[:, 2]) / (4 * GARAGE_DEPTH)
    y = y + GARAGE_DEPTH / 2
    rear_x, rear_y = (x[2] + x[3]) / 2, (y[2] + y[3]) / 2
    cos, sin = ((x[0] + x[1]) / 2 - rear_x) / (FRONT - REAR), ((y[0] + y[1]) / 2 - rear_y) / (FRONT - REAR)
    return rear_x - REAR * cos, rear_y - REAR * sin, jnp.arctan2(cos, -sin)
