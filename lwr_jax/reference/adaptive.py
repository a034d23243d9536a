"""The adaptive learner for one scalar target, as docs/adaptive.md writes it, with P in place of its root."""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

STRIDE, FIRST_ROWS = 16, 32
WARM_UP, LEAST_RATE, LARGEST_LOG_RATIO, DEVIATION_PER_GAP = 190.0, 0.0094, 2.0, 1.3
SLOTS, GOLDEN = 128, 2654435769
NEIGHBOURHOOD = 0.56
LEAST_NOISE, CLOSE_ENOUGH, CLIP, SETTLING_MASS, OUTLYING = 1e-7, 1e-4, 2.9, 15.0, 2.8
LEAST_POWER, RIDGE = 0.15, 1e-4
NOISE_MEMORY, LARGEST_SQUARE, CLIPPING_FACTOR = 35.0, 5.0, 1.05
RADIUS, RATE, RECENT = 2.3, 0.034, 500.0
VISIT_MEMORY, MIXED, FEW_INPUTS, WIDENING = 1.34, 0.48, 6, 0.7
BIAS_RATE, BIASED, FORGETTING, CHANGING, SHRINKING, SHORTEST_WINDOW = 0.2, 4.0, 0.02, 0.92, 0.076, 100
TREND_RATE, ONE_SIDED, SMALLEST = 0.0005, 0.4, 0.03
TOLERANCE, NEGLIGIBLE, CONTRADICTION_SLACK, CONTRADICTED = 4.0, 1e-3, 0.03, 12.0
CLOSE, APART, DETAIL_SLACK, CONVINCING, NARROWING, DETAIL_STRIDE = 0.06, 0.4, 0.04, 16.0, 16.0, 8
EARNED, MOST_SAVED, MOST_SAVED_MIXED, AT_REST, FORGOTTEN = 48.0, 12.0, 4.3, 0.1, 5.3
SPLIT_MASS, SPLIT_INFLATION, WIDEST, COMPACT, MOST_ZOOM = 0.067, 8.1, 1e-4, 0.47, 3.7
SOLE_SHARE, NARROWEST, PLAIN_EVICTION = 0.99, 1e10, 4.0


@dataclass(frozen=True)
class Settings:
    """The fields of `lwr.Adaptive` and of its two rules. `rehearsals` are per row, whatever the inputs."""

    capacity: int
    stored_rows: int
    rehearsals: int
    resolution: float
    width: float
    memory: float
    covariance: float
    independence: float
    attraction: float
    drift_rate: float
    sharpening: float
    metric_rate: float
    center_rate: float
    max_step: float
    novelty: float
    split_after: float
    significance: float
    patience: float
    separation: float
    narrowing: float
    trial: float
    least_worth: float
    eviction: float


def _fraction(number: int) -> np.float32:
    return np.float32((number * GOLDEN % 2**32 >> 10) / 2**22)


class Unit:
    """One local model and its running statistics."""

    def __init__(self, inputs: int) -> None:
        self.center, self.metric = np.zeros(inputs), np.eye(inputs)
        self.coefficients, self.covariance = np.zeros(inputs + 1), np.eye(inputs + 1)
        self.mass, self.noise, self.new_noise, self.power = 0.0, 1.0, 1.0, 0.0
        self.visits, self.allowance, self.worth, self.bias = 0.0, 0.0, 0.0, 0.0
        self.drift, self.sensitivity = np.zeros(inputs), 0.0
        self.clear_evidence()

    def clear_evidence(self) -> None:
        self.age, self.score, self.score_variance, self.exposure = 0.0, 0.0, 0.0, 0.0
        self.curvature = np.zeros_like(self.metric)

    def stretch(self, direction: Floats, factor: float) -> None:
        """Multiply dᵀDd along `direction` by `factor`."""
        pulled = self.metric @ direction
        self.metric = self.metric + (factor - 1) * np.outer(pulled, pulled) / (direction @ pulled + 1e-12)

    def move(self, step: Floats) -> None:
        """Move the centre, and keep the linear model."""
        self.center = self.center + step
        self.coefficients[-1] += self.coefficients[:-1] @ step


class Response:
    """Eq. 2–4 of the `units` at the standardised `x`. Arrays are [unit, ...]."""

    def __init__(self, units: list[Unit], x: Floats) -> None:
        self.units = units
        self.offset = np.array([x - unit.center for unit in units]).reshape(len(units), len(x))
        self.feature = np.column_stack([self.offset, np.ones(len(units))])
        self.distance = np.array([d @ unit.metric @ d for unit, d in zip(units, self.offset, strict=True)])
        self.nearest = self.distance.min(initial=np.inf)
        weight = np.exp(-0.5 * np.minimum(self.distance - self.nearest, 120))
        self.share = weight / weight.sum()
        pairs = list(zip(units, self.feature, strict=True))
        self.local = np.array([unit.coefficients @ feature for unit, feature in pairs])
        self.leverage = self.share @ [feature @ unit.covariance @ feature for unit, feature in pairs]
        self.blend = self.share @ self.local

    def mean(self, name: str) -> float:
        return float(self.share @ [getattr(unit, name) for unit in self.units])


class Adaptive:
    """A model with no units, for `inputs` inputs. Rows have a weight of 1."""

    def __init__(self, settings: Settings, inputs: int) -> None:
        self.settings, self.inputs = settings, inputs
        self.reach = settings.novelty + 4 * inputs
        self.slots: dict[int, Unit] = {}
        self.shift, self.scale, self.spread, self.count, self.anchor = np.zeros((5, inputs + 1))
        self.outsider, self.run, self.samples, self.draws = np.zeros(inputs + 1), 0, 0, 0
        blocks = -(-settings.stored_rows // SLOTS)
        self.rows, self.crowding = np.zeros((blocks, SLOTS, inputs + 1)), np.zeros((blocks, SLOTS))
        self.latest, self.stored_at, self.window = (0, 0), np.zeros((blocks, SLOTS)), 0.0
        self.errors, self.contradiction, self.outdated_at = np.zeros((blocks, SLOTS)), 0.0, 0
        self.detail, self.trend = np.zeros((2, inputs))

    def predict(self, xs: ArrayLike) -> Floats:
        """Eq. 2 at `xs` [row, input]."""
        blends = [self._respond(np.append(x, 0)).blend for x in np.asarray(xs)]
        return self.shift[-1] + self.scale[-1] * np.array(blends)

    def fit(self, xs: ArrayLike, ys: ArrayLike) -> None:
        for row in np.column_stack([np.asarray(xs, np.float64), np.asarray(ys, np.float64)]):
            self.update(row)

    def update(self, row: Floats) -> None:
        """Learn one row: the inputs and then the target."""
        settings, gap = self.settings, row - self.anchor
        unscaled = (self.spread == 0) | (self.samples < FIRST_ROWS)
        moved = (
            np.square(gap * self._inverse()).sum() > settings.resolution**2 or (unscaled & (gap != 0)).any()
        )
        self.run = 0 if moved or not self.samples else self.run + 1
        begins = self.run == 0 or (self.run % STRIDE == 0 and self._warming_up())
        at = self._respond(row)
        mixed, window = sum(unit.visits for unit in at.units) > MIXED * (len(at.units) + 2), self.window
        if self.run % STRIDE == 0:
            self._learn_new(row, at, mixed)
        since = self.samples - self.outdated_at if self._returning() else np.inf
        rehearsed, oldest = None, min(since, window if mixed else np.inf)
        settled = mixed and window > self.crowding.size
        for index in range(settings.rehearsals if self.samples and (begins or not mixed) else 0):
            place = self._draw(index)
            if self.samples - self.stored_at[place] <= SHORTEST_WINDOW + oldest and not (settled and index):
                rehearsed = self._learn_again(place, begins, rehearsed[0] if rehearsed else row) or rehearsed
        turn = self.draws // (settings.rehearsals + 1) % 2
        if begins and (turn == 0 or rehearsed is None or at.nearest > self.reach):
            self._revise(row, at)
        elif rehearsed:
            self._revise(*rehearsed)
        if begins:
            error = self._standardized(row)[-1] - at.blend
            self._store(row)
            self.errors[self.latest] = error
        self.rows[self.latest] += (row - self.rows[self.latest]) / (min(self.run, 2 * STRIDE) + 1)
        self.draws += settings.rehearsals + 1

    def _inverse(self) -> Floats:
        return 1 / np.where(self.spread > 0, self.spread, np.inf)

    def _returning(self) -> bool:
        return bool(np.abs(self.trend).max() < ONE_SIDED)

    def _warming_up(self) -> bool:
        return bool(((self.count < WARM_UP) & (self.spread > 0)).any())

    def _standardized(self, row: Floats) -> Floats:
        return (row - self.shift) / np.where(self.scale > 0, self.scale, np.inf)

    def _relative_spread(self) -> Floats:
        return np.divide(self.spread, self.scale, np.ones_like(self.scale), where=self.scale > 0)

    def _respond(self, row: Floats) -> Response:
        return Response([self.slots[slot] for slot in sorted(self.slots)], self._standardized(row)[:-1])

    def _draw(self, index: int) -> tuple[int, int]:
        fraction = _fraction(self.draws + index)
        slot, block = divmod(
            int(fraction * np.float32(min(self.samples, self.crowding.size))), len(self.rows)
        )
        return block, slot

    def _store(self, row: Floats) -> None:
        if self.samples:
            gap = row - self.rows[self._draw(self.settings.rehearsals)]
            self.trend += TREND_RATE * (np.sign(gap[:-1]) - self.trend)
            gap = DEVIATION_PER_GAP * np.abs(gap)
            for i in np.flatnonzero(gap):
                rate = max(2 / (self.count[i] + 2), LEAST_RATE)
                ratio = min(gap[i] / (self.spread[i] or 1), np.exp(LARGEST_LOG_RATIO))
                self.spread[i] = self.spread[i] * ratio**rate if self.spread[i] else gap[i]
            self.count += self.spread > 0
        median = np.median([self.shift, row, self.anchor if self.samples else row], 0)
        astray = (np.abs(median - self.shift) > 30 * self.spread) | (self.count < 3)
        self.shift = np.where((self.count < WARM_UP) & astray, median, self.shift)
        self.scale = np.where(self.count < WARM_UP, self.spread, self.scale)

        filled, block = divmod(self.samples, len(self.rows))
        gaps = ((self.rows[block, :filled] - row) * self._inverse())[:, :-1] / NEIGHBOURHOOD
        frailty = [_fraction((int(self.stored_at[block, i]) + i + 1) ** 2) for i in range(len(gaps))]
        crowded = (1 + np.square(gaps).sum(1)) ** -2.0
        self.crowding[block, :filled] += crowded if self._returning() else crowded * frailty
        self.latest = block, filled if filled < SLOTS else int(self.crowding[block].argmax())
        self.crowding[self.latest], self.anchor, self.run = 0, row, 0
        self.stored_at[self.latest] = self.samples
        self.samples += 1

    def _error(self, row: Floats, at: Response) -> tuple[float, float, Floats]:
        """The clipped error, its square over the variance expected, and the shares that it teaches."""
        expected = (at.mean("new_noise") + LEAST_NOISE * self._relative_spread()[-1] ** 2) * (1 + at.leverage)
        limit = CLIP * np.sqrt(np.maximum(expected, at.mean("noise")))
        error = np.clip(self._standardized(row)[-1] - at.blend, -limit, limit)
        taught = (at.distance < 5 * self.reach) & (at.nearest < OUTLYING * self.reach)
        return error, error**2 / expected, at.share * taught

    def _learn_new(self, row: Floats, at: Response, mixed: bool) -> None:
        error, squared_error, shares = self._error(row, at)
        slope, shifts = np.zeros(self.inputs), []
        for unit, share, d, local in zip(at.units, shares, at.offset, at.local, strict=True):
            slope += share * (unit.coefficients[:-1] - (local - at.blend) * (unit.metric @ d))
        for unit, share, d in zip(at.units, shares, at.offset, strict=True):
            rate = min(share * (3 / (unit.mass + 4) + 1 / NOISE_MEMORY), 0.5)
            unit.new_noise *= 1 + rate * (CLIPPING_FACTOR * min(squared_error, LARGEST_SQUARE) - 1)
            z_score = np.sign(error) * min(squared_error, LARGEST_SQUARE) ** 0.5
            unit.bias += share * (2 * BIAS_RATE**0.5 * z_score - BIAS_RATE * unit.bias)
            unit.visits = min(unit.visits * (1 - 1 / (VISIT_MEMORY * len(shares) + 1)) + share, 1)
            most = MOST_SAVED_MIXED if mixed else MOST_SAVED * (self.inputs + 1)
            unit.allowance = min(unit.allowance + EARNED * share, most)

            near = max(1 - np.mean(np.square(d / self._relative_spread()[:-1])) / RADIUS**2, 0) ** 2
            kept, latest = 1 - RATE * near, -near * error * slope
            unit.drift = kept * unit.drift + latest
            unit.sensitivity = kept * unit.sensitivity + near * float(slope @ slope)
            shifts.append(near * unit.drift / (unit.sensitivity + 1e-9))
        evidence = sum(unit.bias**2 for unit in at.units) / (len(at.units) + 4)
        self.window = self.window / (1 + SHRINKING * max(evidence - CHANGING, 0)) + 1
        self._teach(at, shares, error)
        if mixed and not self._warming_up():
            for unit, shift in zip(at.units, shifts, strict=True):
                unit.center = (
                    unit.center + self.settings.drift_rate / (1 + (self.window / RECENT) ** 2) * shift
                )
        if self.samples % DETAIL_STRIDE == 0 or self.detail.max() > CONVINCING / 3:
            self._follow_detail(row, at, shares, error)

    def _follow_detail(self, row: Floats, at: Response, shares: Floats, error: float) -> None:
        block, inverse = self.samples % len(self.rows), self._inverse()[:-1]
        gaps = np.square((self.rows[block, :, :-1] - row[:-1]) * inverse)
        error *= abs(error) > SMALLEST * self._relative_spread()[-1]
        votes = np.sign(error * self.errors[block]) * (gaps.mean(1) > APART**2)
        close = np.maximum(1 - gaps / CLOSE**2, 0) * (inverse > 0)
        self.detail = np.maximum(self.detail + votes @ close / (close.sum(0) + 1) - DETAIL_SLACK, 0)
        spent = self.settings.sharpening * np.maximum(self.detail - CONVINCING, 0)
        self.detail -= spent
        for unit, share in zip(at.units, shares, strict=True):
            wide = unit.metric.diagonal() * np.square(CLOSE * self._relative_spread()[:-1]) < 1
            factor = 1 + NARROWING / 2 * spent * share * wide
            unit.metric = unit.metric * np.outer(factor, factor)

    def _compare(self, place: tuple[int, int], at: Response) -> None:
        earlier = self.errors[place]
        now = self.errors[place] = self._standardized(self.rows[place])[-1] - at.blend
        noise = at.mean("noise") + NEGLIGIBLE * self._relative_spread()[-1] ** 2
        if earlier and self._returning():
            growth = (now**2 - earlier**2) / (now**2 + earlier**2 + TOLERANCE * noise)
            self.contradiction = max(self.contradiction + growth - CONTRADICTION_SLACK, 0)
        if self.contradiction > CONTRADICTED:
            self.contradiction, self.outdated_at = 0.0, self.samples

    def _learn_again(
        self, place: tuple[int, int], compare: bool, toward: Floats
    ) -> tuple[Floats, Response] | None:
        row = self.rows[place].copy()
        at = self._respond(row)
        if compare:
            self._compare(place, at)
        error, squared_error, shares = self._error(row, at)
        allowance = float(shares @ [unit.allowance for unit in at.units])
        if allowance > AT_REST or squared_error > FORGOTTEN:
            for unit, share in zip(at.units, shares, strict=True):
                unit.allowance = max(unit.allowance + (EARNED * (allowance <= AT_REST) - 1) * share, 0)
            self._teach(at, shares, error)
        if at.nearest > OUTLYING * self.reach:
            return row, at
        return (toward, at) if allowance > 2 * MOST_SAVED_MIXED else None

    def _teach(self, at: Response, shares: Floats, error: float) -> None:
        settings, features, target_variance = self.settings, self.inputs + 1, self._relative_spread()[-1] ** 2
        for k in np.flatnonzero(shares):
            unit, share, d, feature = at.units[k], shares[k], at.offset[k], at.feature[k]
            memory = 1 / (1 / settings.memory + FORGETTING * max(unit.bias**2 - BIASED, 0))
            gap, pulled, kept = at.local[k] - at.blend, unit.metric @ d, 1 / (1 + share / memory / features)
            unit.mass = unit.mass * kept + share
            unit.noise += min(2 * share / (unit.mass + 1), 1) * (error**2 / (1 + at.leverage) - unit.noise)
            noise = unit.noise + LEAST_NOISE * target_variance

            weight, direction = share**1.25, unit.covariance @ feature
            leverage, erased = feature @ direction, weight / (memory + weight)
            total = 1 + weight * leverage - erased
            unit.covariance = unit.covariance - (weight - erased / leverage) / total * np.outer(
                direction, direction
            )
            unit.coefficients += weight / total * (error - settings.independence * gap) * direction

            descent = share * error * gap / noise
            unit.power += (descent**2 - share * unit.power) / (2 * unit.mass + 2)
            step = descent / (unit.power + LEAST_POWER) ** 0.5 / (1 + unit.mass / (SETTLING_MASS * features))
            change, toward = np.clip(
                [-settings.metric_rate * step * at.distance[k], settings.center_rate / self.inputs * step],
                -settings.max_step,
                settings.max_step,
            )
            unit.stretch(d, 1 + change + change**2 / 2)
            unit.metric *= 1 + RIDGE * abs(change) * np.eye(self.inputs)
            unit.move((toward + settings.attraction * share / (unit.mass + 1)) * d)

            residual, presence = share * error / noise**0.5, min(4 * share, 1)
            agreement = residual * pulled @ unit.curvature @ pulled
            unit.curvature = kept * unit.curvature + residual * np.outer(d, d)
            unit.score = kept * unit.score + agreement
            unit.score_variance = kept**2 * unit.score_variance + agreement**2
            unit.age += share * (noise > CLOSE_ENOUGH * target_variance)
            unit.exposure = min(unit.exposure + presence, settings.trial * features)
            loss = target_variance if share > SOLE_SHARE else (gap * share / (1 - share)) ** 2
            unit.worth += (presence > 1e-6) * (loss - presence * unit.worth) / (unit.exposure + 1)

    def _revise(self, row: Floats, at: Response) -> None:
        settings, slots, spread = self.settings, self.slots, self._relative_spread()
        distance, x = dict(zip(sorted(slots), at.distance, strict=True)), self._standardized(row)[:-1]
        width = settings.width * max(self.inputs / FEW_INPUTS, 1) ** WIDENING
        sharpness, confirmed, widening = (width * spread[:-1]) ** -2.0, not slots, 1.0
        if at.nearest > self.reach:
            if slots:
                apart = float(sharpness @ np.square(x - self._standardized(self.outsider)[:-1]))
                remoteness = float(sharpness @ np.square(x - at.units[at.distance.argmin()].center))
                widening = max(5 * self.reach / (remoteness + 1), self.inputs / (2 * apart + 1e-9))
                confirmed = 0 < apart < remoteness / 2
            self.outsider = row

        noise = {slot: unit.noise + CLOSE_ENOUGH * spread[-1] ** 2 for slot, unit in slots.items()}
        usual = sum(unit.mass * unit.coefficients for unit in slots.values()) + np.zeros(self.inputs + 1)
        usual /= sum(unit.mass for unit in slots.values()) + 1e-30
        self._prune(noise)
        parent = min(slots, key=distance.__getitem__, default=0)
        unit, nearest = copy.deepcopy(slots.get(parent)) or Unit(self.inputs), distance.get(parent, np.inf)
        curved = unit.score > settings.significance * unit.score_variance**0.5
        wait = settings.split_after * (self.inputs + 1) ** 0.5 * (1 if curved else settings.patience)
        novel = nearest > self.reach
        if not (confirmed if novel else unit.age > wait and unit.metric.diagonal().max() < NARROWEST):
            return
        cost = {
            slot: noise[slot] + slots[slot].worth if slot in slots else 0 for slot in range(settings.capacity)
        }
        slot = min((other for other in cost if other != parent or not slots), key=cost.__getitem__)
        ratio = settings.eviction if curved else max(settings.eviction, PLAIN_EVICTION)
        if slot in slots and not novel and noise[parent] <= ratio * cost[slot]:
            return
        if novel:
            unit.center, unit.metric = x, np.diag(np.clip(widening, WIDEST, 1) * sharpness)
            unit.coefficients = np.append(usual[:-1] * (widening >= 1), self._standardized(row)[-1])
            unit.covariance = np.diag(self._prior(unit))
            unit.mass, unit.noise, unit.new_noise, unit.worth = (
                1.0,
                spread[-1] ** 2,
                spread[-1] ** 2 / 10,
                0.0,
            )
            unit.clear_evidence()
            slots[slot] = unit
        else:
            slots[parent], slots[slot] = self._halves(unit, x)

    def _prune(self, noise: dict[int, float]) -> None:
        slots, trial = self.slots, self.settings.trial * (self.inputs + 1)
        judged = {slot: unit.worth for slot, unit in slots.items() if unit.exposure >= trial}
        useless = [slot for slot in judged if judged[slot] < self.settings.least_worth * noise[slot]]
        if useless:
            del slots[min(useless, key=judged.__getitem__)]
            for unit in slots.values():
                unit.exposure = min(unit.exposure, 0.7 * trial)

    def _halves(self, unit: Unit, x: Floats) -> list[Unit]:
        axis = x - unit.center + 1e-3 * unit.metric.diagonal() ** -0.5
        for _ in range(8):
            axis = unit.curvature @ unit.metric @ axis + 1e-6 * axis
            axis /= (axis @ unit.metric @ axis) ** 0.5
        step = self.settings.separation * axis
        zoom = float(np.clip(COMPACT * unit.mass * step @ unit.covariance[:-1, :-1] @ step, 1, MOST_ZOOM))
        unit.stretch(axis, self.settings.narrowing * zoom)
        unit.mass *= SPLIT_MASS
        unit.clear_evidence()
        halves = [copy.deepcopy(unit), unit]
        for half, move in zip(halves, np.outer([-1, 1], step / zoom**0.5), strict=True):
            half.move(move)
            restate = np.eye(self.inputs + 1)
            restate[-1, :-1] = move
            covariance = restate @ half.covariance @ restate.T
            inflation = np.minimum(SPLIT_INFLATION, np.sqrt(self._prior(half) / covariance.diagonal()))
            half.covariance = covariance * np.outer(inflation, inflation)
        return halves

    def _prior(self, unit: Unit) -> Floats:
        return self.settings.covariance * np.append(unit.metric.diagonal() / max(self.inputs, 2), 1)
