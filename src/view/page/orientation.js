// How a plane of an array lies on the screen. Directions are in the patient's LPS system.

/** For each of the patient's axes, the letters of its negative and its positive end. */
const LETTERS = ["RL", "AP", "FH"];
/** By the axis of the normal: the plane's name, and the directions that radiologists have to the right and down. */
const VIEWS = [
  {
    name: "Sagittal",
    screen: [
      [0, 1, 0],
      [0, 0, -1],
    ],
  },
  {
    name: "Coronal",
    screen: [
      [1, 0, 0],
      [0, 0, -1],
    ],
  },
  {
    name: "Axial",
    screen: [
      [1, 0, 0],
      [0, 1, 0],
    ],
  },
];
/** A direction that leans further than 15° towards another axis gets that letter too. */
const LEANING = Math.sin(Math.PI / 12);
/** Stands in where an array has fewer than two spatial axes. */
const NO_AXIS = { name: "", size: 1, first: 0, step: 1, kept: 1, stride: 0, direction: null };

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) =>
  [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const spacing = (axis) => (axis.direction && Math.hypot(...axis.direction)) || null;
const unit = (axis) => spacing(axis) && axis.direction.map((mm) => mm / spacing(axis));
const byWeight = (vector) => [0, 1, 2].sort((a, b) => Math.abs(vector[b]) - Math.abs(vector[a]));

/** The side of the patient that a unit vector points to, such as "L", or "LP" if it is oblique. */
function sideOf(direction) {
  const leaning = byWeight(direction).filter((axis) => Math.abs(direction[axis]) > LEANING);
  return leaning.map((axis) => LETTERS[axis][Number(direction[axis] > 0)]).join("");
}

/** The plane of two axes. `sides` are the axes that run to the right and down. */
class Plane {
  constructor(axes, isOriented) {
    this.sides = axes;
    this.flips = [false, false];
    this.name = axes.map((axis) => axis.name).join("–");
    this.labels = null;
    const normal = isOriented && axes.every(unit) && cross(...axes.map(unit));
    if (normal && Math.hypot(...normal) > 1e-3) this.turn(VIEWS[byWeight(normal)[0]]);
    this.pixels = this.sides.map((axis) => axis.kept);
    this.isMetric = this.sides.every(spacing);
    const isStretched = this.sides.some((axis) => axis === NO_AXIS || axis.name === "shot");
    /** In millimetres, if it is metric. */
    this.extent = this.sides.map((axis) =>
      isStretched ? 1 : axis.kept * axis.step * (this.isMetric ? spacing(axis) : 1),
    );
  }

  turn({ name, screen }) {
    const cosines = (sides) => sides.map((axis, side) => dot(unit(axis), screen[side]));
    const fit = (sides) => cosines(sides).reduce((sum, cosine) => sum + Math.abs(cosine), 0);
    if (fit(this.sides.toReversed()) > fit(this.sides)) this.sides = this.sides.toReversed();
    this.flips = cosines(this.sides).map((cosine) => cosine < 0);
    const towards = (side, sign) =>
      sideOf(unit(this.sides[side]).map((c) => (this.flips[side] ? -sign : sign) * c));
    this.labels = { left: towards(0, -1), right: towards(0, 1), top: towards(1, -1), bottom: towards(1, 1) };
    this.name = name;
  }

  /** The place along one side's axis of the pixel with this number. */
  place(side, pixel) {
    return this.flips[side] ? this.pixels[side] - 1 - pixel : pixel;
  }
}

/** The axes of a volume, of which two lie on the screen and the others stand at one place each. */
class Stack {
  constructor({ axes, origin }, spatial = axes.filter((axis) => axis.isSpatial).reverse()) {
    Object.assign(this, { axes, origin });
    const [x = NO_AXIS, y = NO_AXIS, z] = spatial;
    const pairs = z
      ? [
          [x, y],
          [x, z],
          [y, z],
        ]
      : [[x, y]];
    this.planes = pairs.map((pair) => new Plane(pair, Boolean(origin)));
    this.plane = this.planes[0];
    this.places = new Map(axes.map((axis) => [axis, axis.isSpatial ? axis.kept >> 1 : 0]));
  }

  /** The axes that are not on the screen, slowest first. */
  others() {
    return this.axes.filter((axis) => !this.plane.sides.includes(axis));
  }

  /** The place along each axis of a pixel of the present plane. */
  placesAt(pixel) {
    const sides = this.plane.sides.map((axis, side) => [axis, this.plane.place(side, pixel[side])]);
    return new Map([...this.places, ...sides]);
  }

  offsetAt(pixel) {
    return [...this.placesAt(pixel)].reduce((sum, [axis, place]) => sum + place * axis.stride, 0);
  }

  /** In millimetres, or null if that is unknown, as it is in a stack of 3-D slabs. */
  positionAt(pixel) {
    const places = [...this.placesAt(pixel)].filter(([axis]) => axis.isSpatial);
    if (!this.origin || !places.every(([axis]) => spacing(axis))) return null;
    const along = (world) => places.map(([axis, place]) => indexOf(axis, place) * axis.direction[world]);
    return this.origin.map((start, world) => along(world).reduce((sum, mm) => sum + mm, start));
  }
}

/** The index in the file of a place in the page, which may hold only some. */
const indexOf = (axis, place) => axis.first + place * axis.step;
