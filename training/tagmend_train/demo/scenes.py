"""Generated landscapes with known tags: for the demo, tests and benchmarks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tagmend_train.runtime.files import write_table

Colour = tuple[int, ...]

_SIDE = 256


class Pen:
    """Draws inside one object's box, whose corners are (0, 0) and (1, 1)."""

    def __init__(self, canvas: ImageDraw.ImageDraw, left: float, top: float, size: float) -> None:
        self.canvas, self.corner, self.size = canvas, np.array([left, top]), size

    def oval(self, colour: Colour | str, *box: float) -> None:
        self.canvas.ellipse(self._placed(box), colour)

    def box(self, colour: Colour | str, *box: float) -> None:
        self.canvas.rectangle(self._placed(box), colour)

    def shape(self, colour: Colour | str, *points: float) -> None:
        self.canvas.polygon(self._placed(points), colour)

    def _placed(self, points: Sequence[float]) -> list[float]:
        return (self.corner + self.size * np.reshape(points, (-1, 2))).ravel().tolist()


def _sun(pen: Pen, _: Colour) -> None:
    angles, reach = np.linspace(0, 2 * np.pi, 24, endpoint=False), np.resize([0.5, 0.28], 24)
    pen.shape("orange", *(0.5 + reach * [np.cos(angles), np.sin(angles)]).T.ravel())
    pen.oval("gold", 0.22, 0.22, 0.78, 0.78)


def _cloud(pen: Pen, _: Colour) -> None:
    for box in ((0, 0.45, 0.45, 0.8), (0.2, 0.2, 0.75, 0.8), (0.55, 0.4, 1, 0.8)):
        pen.oval("white", *box)


def _balloon(pen: Pen, colour: Colour) -> None:
    pen.shape("dimgrey", 0.25, 0.55, 0.75, 0.55, 0.5, 0.95)
    pen.oval(colour, 0.15, 0, 0.85, 0.72)
    pen.oval("ivory", 0.4, 0, 0.6, 0.72)
    pen.box("saddlebrown", 0.4, 0.85, 0.6, 1)


def _kite(pen: Pen, colour: Colour) -> None:
    pen.shape("black", 0.5, 0.7, 0.2, 1, 0.24, 1)
    pen.shape(colour, 0.5, 0, 0.8, 0.3, 0.5, 0.75, 0.2, 0.3)
    pen.shape("ivory", 0.5, 0, 0.8, 0.3, 0.5, 0.3)


def _tree(pen: Pen, _: Colour) -> None:
    pen.box("saddlebrown", 0.43, 0.7, 0.57, 1)
    for top in (0, 0.25):
        pen.shape("darkgreen", 0.5, top, 0.8 + top / 2, top + 0.5, 0.2 - top / 2, top + 0.5)


def _house(pen: Pen, colour: Colour) -> None:
    pen.box(colour, 0.12, 0.42, 0.88, 1)
    pen.shape("darkred", 0, 0.45, 0.5, 0, 1, 0.45)
    pen.box("saddlebrown", 0.25, 0.62, 0.45, 1)
    pen.box("lightcyan", 0.57, 0.57, 0.77, 0.77)


def _car(pen: Pen, colour: Colour) -> None:
    pen.shape(colour, 0, 0.85, 0, 0.6, 0.2, 0.55, 0.3, 0.33, 0.7, 0.33, 0.8, 0.55, 1, 0.6, 1, 0.85)
    pen.shape("lightcyan", 0.28, 0.55, 0.35, 0.39, 0.65, 0.39, 0.72, 0.55)
    for left in (0.12, 0.64):
        pen.oval("black", left, 0.73, left + 0.24, 0.97)


def _flower(pen: Pen, colour: Colour) -> None:
    pen.box("darkgreen", 0.48, 0.4, 0.52, 1)
    for angle in np.linspace(0, 2 * np.pi, 6, endpoint=False):
        x, y = 0.5 + 0.2 * np.cos(angle), 0.32 + 0.2 * np.sin(angle)
        pen.oval(colour, x - 0.11, y - 0.11, x + 0.11, y + 0.11)
    pen.oval("gold", 0.4, 0.22, 0.6, 0.42)


Objects = dict[str, Callable[[Pen, Colour], None]]

_IN_THE_SKY: Objects = {"sun": _sun, "cloud": _cloud, "hot-air balloon": _balloon, "kite": _kite}
_ON_THE_GROUND: Objects = {"tree": _tree, "house": _house, "car": _car, "flower": _flower}


def draw_scene(rng: np.random.Generator) -> tuple[Image.Image, list[str]]:
    def near(*colour: int) -> Colour:
        return tuple((colour + rng.integers(-30, 30, 3)).tolist())

    image = Image.new("RGB", (_SIDE, _SIDE), near(140, 190, 225))
    canvas, tags = ImageDraw.Draw(image), []
    canvas.ellipse((-_SIDE, rng.uniform(0.45, 0.6) * _SIDE, 2 * _SIDE, 2 * _SIDE), near(130, 185, 100))
    for objects, top in ((_IN_THE_SKY, 0.03), (_ON_THE_GROUND, 0.55)):
        chosen = rng.choice(list(objects), rng.binomial(3, 0.4), replace=False).tolist()
        for tag, slot in zip(chosen, rng.permutation(3), strict=False):
            size = rng.uniform(0.22, 0.32)
            place = np.array([slot / 3 + rng.uniform(0, 1 / 3 - size), top + rng.uniform(0, 0.1), size])
            objects[tag](
                Pen(canvas, *_SIDE * place), tuple(rng.permutation([220, 50, int(rng.integers(50, 220))]).tolist())
            )
        tags += chosen
    return image, tags


def write_scenes(folder: Path, name: str, count: int, seed: int, size: tuple[int, int] = (_SIDE, _SIDE)) -> Path:
    """Returns the label file, NAME.csv."""
    (folder / name).mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), [["image", "labels"]]
    for number in range(count):
        image, tags = draw_scene(rng)
        rows.append([f"{name}/{number:05d}.jpg", ";".join(tags)])
        image.resize(size).save(folder / rows[-1][0], quality=90)
    write_table(folder / f"{name}.csv", rows)
    return folder / f"{name}.csv"
